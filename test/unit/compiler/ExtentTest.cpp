// Simplifying an extent, or an index that holds some, never changes its value
// at any size, and nothing false is ever proved of one.

#include "compiler/Formula/Formula.h"
#include "compiler/Package/ExtentList.h"
#include "runtime/Package/Extents.h"
#include "test/unit/Catch.h"

#include <functional>
#include <random>

using namespace mlir::tw;

namespace {

using Sizes = std::array<int64_t, 3>;

Extent symbol(size_t number) {
  return std::array{Extent::symbol(0, 5), Extent::symbol(1, 12),
                    Extent::symbol(2, 3, 1, 9)}
      .at(number);
}

/// As the runtime works it out.
int64_t valueOf(const Extent &extent, const Sizes &sizes) {
  std::vector<format::Extent> entries;
  uint32_t number = ExtentList(entries).add(extent);
  return tilewright::evaluate(entries, sizes).at(number);
}

struct Dice {
  int64_t below(int64_t limit) { return int64_t(generator() % limit); }
  Sizes sizes(int64_t lowest) {
    return {lowest + below(9), lowest + below(40), 1 + below(9)};
  }

  // NOLINTNEXTLINE(bugprone-random-generator-seed): tests must repeat.
  std::mt19937 generator{1};
};

/// An expression, and the same in plain arithmetic.
struct Twins {
  Extent extent;
  std::function<int64_t(const Sizes &)> value;
};

Twins drawExtent(Dice &dice, int64_t depth) {
  if (depth == 0) {
    int64_t which = dice.below(4);
    int64_t number = dice.below(9) - 2;
    return {which < 3 ? symbol(which) : number,
            [=](const Sizes &at) { return which < 3 ? at.at(which) : number; }};
  }
  Twins a = drawExtent(dice, depth - 1);
  Twins b = drawExtent(dice, dice.below(depth));
  int64_t operation = dice.below(7);
  if (int64_t divisor = 2 + dice.below(5); operation < 2)
    b = dice.below(3) == 0
            ? Twins{symbol(2), [](const Sizes &at) { return at[2]; }}
            : Twins{divisor, [=](const Sizes &) { return divisor; }};
  const auto twin = [&](const Extent &extent, auto plain) {
    return Twins{extent, [=](const Sizes &at) -> int64_t {
                   return plain(a.value(at), b.value(at));
                 }};
  };
  switch (operation) {
  case 0:
    return twin(a.extent.floorDiv(b.extent), [](int64_t x, int64_t y) {
      return llvm::divideFloorSigned(x, y);
    });
  case 1:
    return twin(a.extent.mod(b.extent),
                [](int64_t x, int64_t y) { return llvm::mod(x, y); });
  case 2:
    return twin(Extent::min(a.extent, b.extent), std::ranges::min);
  case 3:
    return twin(Extent::max(a.extent, b.extent), std::ranges::max);
  case 4:
    return twin(a.extent * b.extent, std::multiplies());
  case 5:
    return twin(a.extent - b.extent, std::minus());
  default:
    return twin(a.extent + b.extent, std::plus());
  }
}

int64_t valueOf(const Index &index, const Sizes &sizes,
                llvm::ArrayRef<int64_t> at) {
  int64_t sum = valueOf(index.constant(), sizes);
  for (const auto &[atom, scale] : index.summands()) {
    int64_t value =
        atom.dividend ? valueOf(*atom.dividend, sizes, at) : at[atom.variable];
    int64_t size = valueOf(atom.size, sizes);
    if (atom.kind == Atom::Kind::Quotient)
      value = llvm::divideFloorSigned(value, size);
    else if (atom.kind == Atom::Kind::Remainder)
      value = llvm::mod(value, size);
    sum += value * valueOf(scale, sizes);
  }
  return sum;
}

} // namespace

TEST_CASE("random extents keep their values, within their bounds") {
  Dice dice;
  size_t proofs = 0;
  for (int round = 0; round < 3000; ++round) {
    const Twins twins = drawExtent(dice, 1 + round % 4);
    const Twins other = drawExtent(dice, round % 3);
    const Extent &extent = twins.extent;
    CAPTURE(round, extent.text(), other.extent.text());
    const bool isProved = extent.atMost(other.extent);
    proofs += isProved && !extent.isFixed();
    REQUIRE(extent.typical() == twins.value({5, 12, 3}));
    const Extent reread = Extent::parse(extent.text()).value();
    for (int sample = 0; sample < 8; ++sample) {
      const Sizes sizes = dice.sizes(0);
      const int64_t expected = twins.value(sizes);
      REQUIRE(valueOf(extent, sizes) == expected);
      REQUIRE(valueOf(reread, sizes) == expected);
      REQUIRE((extent.lowest() <= expected && expected <= extent.highest()));
      REQUIRE((!isProved || expected <= other.value(sizes)));
      REQUIRE((extent == 0 || expected % extent.knownDivisor() == 0));
    }
  }
  CHECK(proofs > 100);
}

TEST_CASE("the extents of strided windows stay short") {
  Extent side = symbol(1);
  for (int layer = 0; layer < 5; ++layer)
    side = (side + 2 - 3).floorDiv(2) + 1;
  CHECK(side == (symbol(1) + 31).floorDiv(32));
  CHECK((symbol(0) * (symbol(1) + 2) * 6).exactDiv(symbol(1) * 3 + 6) ==
        symbol(0) * 2);
  CHECK(Extent::min(symbol(0), 512).atMost(symbol(0)));
}

TEST_CASE("malformed extents are not read") {
  for (const char *text : {"", "s0", "2*", "div(1", "min(s0~1 2)", "1 1"})
    CHECK(!Extent::parse(text));
}

TEST_CASE("reshapes of open shapes find the same elements") {
  const std::array<Extent, 6> pieces{symbol(0),     symbol(1), symbol(2) + 1,
                                     symbol(0) * 2, 3,         4};
  Dice dice;
  for (int round = 0; round < 600; ++round) {
    Shape factors;
    for (int count = 0; count < 4; ++count)
      factors.push_back(pieces.at(dice.below(pieces.size())));
    const auto regroup = [&] {
      if (dice.below(3) == 0)
        std::ranges::shuffle(factors, dice.generator);
      Shape shape{1};
      for (const Extent &factor : factors)
        dice.below(2) == 0 ? void(shape.back() *= factor)
                           : shape.push_back(factor);
      return shape;
    };
    const Shape from = regroup();
    const Shape to = regroup();
    Indices loops;
    for (auto [number, extent] : llvm::enumerate(from))
      loops.push_back(Index::variable(number, extent));
    const Indices moved = reshapeIndices(loops, from, to);
    for (int sample = 0; sample < 6; ++sample) {
      const Sizes sizes = dice.sizes(1);
      llvm::SmallVector<int64_t> at;
      for (const Extent &extent : from)
        at.push_back(dice.below(valueOf(extent, sizes)));
      CAPTURE(round);
      int64_t position = 0;
      for (auto [index, extent] : llvm::zip_equal(moved, to)) {
        const int64_t value = valueOf(index, sizes, at);
        REQUIRE((0 <= value && value < valueOf(extent, sizes)));
        REQUIRE(valueOf(index.range().low, sizes) <= value);
        REQUIRE(value <= valueOf(index.range().high, sizes));
        position = position * valueOf(extent, sizes) + value;
      }
      REQUIRE(position == valueOf(linearize(loops, from), sizes, at));
      REQUIRE(position == valueOf(linearize(moved, to), sizes, at));
    }
  }
}

TEST_CASE("flattening an open image there and back leaves no division") {
  const Shape image{symbol(0), symbol(1), symbol(2), 8};
  const Index position = Index::variable(0, productOf(image));
  CHECK(linearize(delinearize(position, image), image) == position);
}
