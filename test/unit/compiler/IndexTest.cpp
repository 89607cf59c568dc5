// Index's simplifications never change a value, and undo what views do.

#include "compiler/Formula/Index.h"

#include "test/unit/Catch.h"

#include "llvm/Support/MathExtras.h"

#include <functional>
#include <random>

using namespace mlir::tw;

namespace {

constexpr std::array<int64_t, 3> extents{6, 8, 5};
using Assignment = std::array<int64_t, extents.size()>;

/// An expression, and the same in plain arithmetic.
struct Twins {
  Index index;
  std::function<int64_t(const Assignment &)> value;
};

Twins draw(std::mt19937 &generator, int depth) {
  auto below = [&](unsigned limit) { return int64_t(generator() % limit); };
  if (depth == 0) {
    int64_t which = below(extents.size());
    return {Index::variable(which, extents[which]),
            [=](const Assignment &at) { return at[which]; }};
  }
  Twins a = draw(generator, depth - 1);
  int64_t divisor = std::array{2, 3, 4, 6, 8, 16, 24}[below(7)];
  int64_t shift = below(3) == 0 ? below(9) - 4 : 0;
  switch (below(4)) {
  case 0:
    return {a.index.floorDiv(divisor), [=](const Assignment &at) {
              return llvm::divideFloorSigned(a.value(at), divisor);
            }};
  case 1:
    return {a.index.mod(divisor), [=](const Assignment &at) {
              return llvm::mod(a.value(at), divisor);
            }};
  default:
    Twins b = draw(generator, int(below(depth)));
    int64_t factor = below(5) == 0 ? -1 : divisor;
    return {a.index * factor + b.index + shift, [=](const Assignment &at) {
              return a.value(at) * factor + b.value(at) + shift;
            }};
  }
}

} // namespace

TEST_CASE("random indices keep their values, within their ranges") {
  std::mt19937 generator(1);
  for (int round = 0; round < 2000; ++round) {
    Twins twins = draw(generator, 1 + round % 5);
    Interval range = twins.index.range();
    for (int sample = 0; sample < 12; ++sample) {
      Assignment at;
      for (size_t which = 0; which < at.size(); ++which)
        at[which] = int64_t(generator() % extents[which]);
      int64_t expected = twins.value(at);
      Index found = twins.index.substitute(Indices(at.begin(), at.end()));
      CAPTURE(round);
      REQUIRE(found.isConstant());
      REQUIRE(found.constant().fixed() == expected);
      REQUIRE(
          (range.low.fixed() <= expected && expected <= range.high.fixed()));
    }
  }
}

TEST_CASE("a reshape there and back leaves no division") {
  Index position = Index::variable(0, 2 * 3 * 5 * 7);
  CHECK(linearize(delinearize(position, {2, 3, 5, 7}), {2, 3, 5, 7}) ==
        position);
}

TEST_CASE("the lanes of an aligned vector share a channel group") {
  Index channel = Index::variable(1, 12) * 8 + Index::variable(0, 8);
  CHECK(channel.floorDiv(32) == Index::variable(1, 12).floorDiv(4));
  CHECK(channel.mod(32).stride(0) == 1);
  CHECK(!channel.floorDiv(4).stride(0).has_value());
}
