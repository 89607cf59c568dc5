// What open packages need before a device: extents, the arena's plan, the
// verifier, and the choice of a program.

#include "runtime/Package/FileHeader.h"
#include "runtime/Package/Programs.h"
#include "runtime/Package/Verifier.h"
#include "test/unit/runtime/OpenSample.h"

#include <algorithm>
#include <numeric>
#include <random>

using namespace tilewright;
using namespace tilewright::test;
using format::Operator;
using format::Space;

namespace {

/// Tries each offset in turn, against every tenant that has one.
void planByDefinition(std::vector<Tenant> &tenants) {
  std::vector<std::size_t> order(tenants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    return std::pair(~tenants[i].bytes, i);
  });
  for (std::size_t done = 0; done < order.size(); ++done) {
    Tenant &own = tenants[order[done]];
    const auto clashes = [&](std::size_t i) {
      const Tenant &other = tenants[i];
      return own.birth <= other.death && other.birth <= own.death &&
             own.offset < other.offset + other.bytes &&
             other.offset < own.offset + own.bytes;
    };
    while (std::ranges::any_of(std::span(order).first(done), clashes))
      ++own.offset;
  }
}

} // namespace

TEST_CASE("extents round down, and remember an overflow") {
  const auto of = [](Operator op, std::int64_t left, std::int64_t right) {
    const std::vector<format::Extent> extents = {{Operator::Symbol, 0, 0},
                                                 {Operator::Constant, right, 0},
                                                 {op, 0, 1},
                                                 {Operator::Maximum, 2, 2}};
    return evaluate(extents, std::vector{left}).back();
  };
  CHECK(of(Operator::Divide, 7, 2) == 3);
  CHECK(of(Operator::Divide, -7, 2) == -4);
  CHECK(of(Operator::Divide, -8, 2) == -4);
  CHECK(of(Operator::Divide, 7, 0) == 0);
  CHECK(of(Operator::Divide, 7, -1) == 0);
  CHECK(of(Operator::Minimum, 7, -1) == -1);
  CHECK(of(Operator::Maximum, 7, -1) == 7);
  CHECK(of(Operator::Add, INT64_MAX, 2) == overflowed);
  CHECK(of(Operator::Multiply, 1LL << 32, 1LL << 32) == overflowed);
  CHECK(of(Operator::Maximum, overflowed, 1) == overflowed);
}

TEST_CASE("random arenas are planned by the definition") {
  std::mt19937 random(1);
  for (int attempt = 0; attempt < 300; ++attempt) {
    std::vector<Tenant> tenants(random() % 40);
    std::int64_t now = 0;
    for (Tenant &tenant : tenants) {
      now += static_cast<int>(random() % 2);
      tenant = {random() % 6, now, now + static_cast<int>(random() % 9)};
    }
    std::vector<Tenant> expected = tenants;
    planByDefinition(expected);
    const std::uint64_t size = planArena(tenants);
    std::uint64_t end = 0;
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      REQUIRE(tenants[i].offset == expected[i].offset);
      end = std::max(end, expected[i].offset + expected[i].bytes);
    }
    REQUIRE(size == end);
  }
}

TEST_CASE("only an open package has the version that older readers refuse") {
  constexpr std::size_t at = offsetof(FileHeader, version);
  CHECK(readFile(OpenSample().write())[at] == std::byte{4});
  CHECK(readFile(SamplePackage().write())[at] == std::byte{3});
}

TEST_CASE("the verifier refuses open parts that make no sense") {
  using Sample = OpenSample;
  const auto refuses = [](const char *complaint, void (*spoil)(Sample &)) {
    Sample sample;
    sample.write();
    spoil(sample);
    CHECK_THAT(messageOf(Fault::Input, [&] { verifyTable(sample.table); }),
               ContainsSubstring(complaint));
  };
  static constexpr auto kernel = [](Sample &s) {
    return s.table.kernels[1].get();
  };
  static constexpr auto launch = [](Sample &s) {
    return s.variant(0).launches[0].get();
  };
  static constexpr auto step = [](Sample &s) {
    return s.program().steps[0].get();
  };
  refuses("malformed extent",
          [](Sample &s) { s.program().extents[3] = {Operator::Add, 3, 0}; });
  refuses("malformed extent", [](Sample &s) {
    s.program().extents[3] = {static_cast<Operator>(9), 0, 0};
  });
  refuses("malformed extent", [](Sample &s) { kernel(s)->typical.clear(); });
  refuses("malformed extent", [](Sample &s) {
    s.variant(0).extents[0] = {Operator::Symbol, -1, 0};
  });
  refuses("impossible typical", [](Sample &s) { kernel(s)->typical = {-1}; });
  refuses("wrong typical size", [](Sample &s) { kernel(s)->typical = {5}; });
  refuses("wrong typical size", [](Sample &s) { launch(s)->groups[0] = 9; });
  refuses("extent that", [](Sample &s) { kernel(s)->operands[0]->extent = 2; });
  refuses("extent that", [](Sample &s) { launch(s)->groups_extent = -2; });
  refuses("extent that", [](Sample &s) { step(s)->sizes = {8}; });
  refuses("extent that",
          [](Sample &s) { s.program().conditions[0]->left = 8; });
  refuses("extent that",
          [](Sample &s) { s.program().lifetimes[0] = {8, 0, 0}; });
  refuses("extent that",
          [](Sample &s) { s.program().outputs[0]->extents = {8}; });
  refuses("needs a fixed", [](Sample &s) {
    kernel(s)->operands[0]->role = format::Role::Constant;
  });
  refuses("along y", [](Sample &s) { launch(s)->groups[1] = 2; });
  refuses("one I32", [](Sample &s) { s.variant(0).scratch[0]->elements = 0; });
  refuses("checksum", [](Sample &s) { launch(s)->groups_extent = -1; });
  refuses("checksum", [](Sample &s) { s.variant(0).extents.emplace_back(); });
  refuses("one size", [](Sample &s) { step(s)->sizes.clear(); });
  refuses("neither", [](Sample &s) { s.program().arena_bytes = {128}; });
  refuses("neither", [](Sample &s) { s.program().dimensions.clear(); });
  refuses("bounds", [](Sample &s) { s.program().dimensions[0]->lowest = -1; });
  refuses("from 9", [](Sample &s) { s.program().dimensions[0]->lowest = 9; });
  refuses("one extent",
          [](Sample &s) { s.program().inputs[0]->extents = {0, 0}; });
  refuses("computed",
          [](Sample &s) { s.program().inputs[0]->extents = {Sample::Even}; });
  refuses("one input", [](Sample &s) { s.program().inputs[1]->extents = {0}; });
  refuses("typical shape",
          [](Sample &s) { s.program().outputs[0]->shape = {3}; });
  refuses("lifetime that does",
          [](Sample &s) { step(s)->places[0] = {Space::Lifetime, 4, 0}; });
  refuses("lifetime that does",
          [](Sample &s) { step(s)->places[0] = {Space::Arena, 0, 0}; });
  refuses("before it starts",
          [](Sample &s) { s.program().lifetimes[3] = {Sample::Bytes, 1, 0}; });
  refuses("outside its",
          [](Sample &s) { s.program().lifetimes[3] = {Sample::Bytes, 0, 0}; });
  refuses("beyond", [](Sample &s) {
    s.program().lifetimes[3] = {Sample::HalfBytes, 0, 1};
  });
  refuses("beyond", [](Sample &s) { step(s)->insets = {0, 0, 256}; });
  refuses("overlaps",
          [](Sample &s) { step(s)->places[0] = step(s)->places[2]; });
}

TEST_CASE_METHOD(OpenSample, "a refusal names the input, dimension and node") {
  const auto refusal = [&](const Shapes &shapes) {
    return messageOf(Fault::Input,
                     [&] { findProgram(table.programs, shapes); });
  };
  CHECK(refusal({{6}, {10}}) ==
        "input 'y': dimension 0 is 10, but node '/add' needs the 6 of "
        "dimension 0 of input 'x'");
  CHECK(refusal({{7}, {7}}) ==
        "input 'x': dimension 0 is 7, but node '/halve' cannot take that (7 "
        "elements make pairs of only 6)");
  CHECK(refusal({{-2}, {2}}) == "input 'x': dimension 0 is -2, but the package "
                                "takes 'length' from 0 to 1000000");
  CHECK(refusal({{2}, {2, 1}}) ==
        "input 'y': expected 1 dimensions (?), but found 2x1");
  CHECK(refusal({{2}}) == "expected 2 inputs, but found 1");
  program().dimensions[0]->highest = INT64_MAX;
  for (const std::int64_t size : {std::int64_t{1} << 31, INT64_MAX})
    CHECK_THAT(refusal({{size}, {2}}), ContainsSubstring("2^31 elements"));
}

TEST_CASE_METHOD(OpenSample, "the nearest program that accepts is chosen") {
  addProgram(800).dimensions[0]->highest = 1000;
  auto &fixed = addProgram(100);
  fixed.dimensions.clear();
  const auto chosen = [&](std::int64_t size) {
    return findProgram(table.programs, {{size}, {size}});
  };
  CHECK(chosen(0) == 0);
  CHECK(chosen(78) == 0);
  CHECK(chosen(82) == 1);
  CHECK(chosen(100) == 2);
  CHECK(chosen(1002) == 0);
}
