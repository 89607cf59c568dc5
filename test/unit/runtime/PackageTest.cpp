// The package format: what is written is read back, no damage goes unnoticed,
// and packings do what the schema says.

#include "runtime/Package/Package.h"
#include "runtime/Base/Checksum.h"
#include "runtime/Package/FileHeader.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/Packing.h"
#include "runtime/Package/Variant.h"
#include "runtime/Package/Verifier.h"
#include "test/unit/Samples.h"

#include <numeric>
#include <random>

using namespace tilewright;
using namespace tilewright::test;
using format::Space;

namespace {

std::string refusalOf(std::span<const std::byte> bytes) {
  return messageOf(Fault::Input, [&] { Package::fromMemory(bytes); });
}

/// The definition of a packing in Format.fbs, one element at a time.
ByteVector packByDefinition(const format::PackingT &packing,
                            const ByteVector &stored, std::int64_t size) {
  ByteVector packed;
  const auto count = static_cast<std::int64_t>(*countElements(packing.extents));
  for (std::int64_t position = 0; position < count; ++position) {
    std::int64_t element = packing.origin;
    std::int64_t rest = position;
    for (std::size_t d = packing.extents.size(); d-- > 0;) {
      element += rest % packing.extents[d] * packing.strides[d];
      rest /= packing.extents[d];
    }
    for (std::int64_t at = element * size; at < (element + 1) * size; ++at)
      packed.push_back(at >= 0 && at < std::ssize(stored) ? stored[at]
                                                          : std::byte{0});
  }
  return packed;
}

} // namespace

TEST_CASE_METHOD(SamplePackage, "a package reads back as it was written") {
  const Package package = Package::open(write());
  CHECK(encodeTable(package.table()) == encodeTable(table));
  CHECK(bytesOf(package.weight(0)) == bytesOf(weight));
  package.evictWeight(0);
  CHECK(bytesOf(package.weight(0)) == bytesOf(weight));
  CHECK(readFile(write()) == readFile(SamplePackage().write()));
}

TEST_CASE_METHOD(SamplePackage, "a package in memory needs no alignment") {
  ByteVector bytes = readFile(write());
  bytes.insert(bytes.begin(), std::byte{0});
  CHECK_FALSE(Package::looksLikePackage(bytes));
  const Package package = Package::fromMemory(std::span(bytes).subspan(1));
  CHECK(bytesOf(package.weight(0)) == bytesOf(weight));
}

TEST_CASE_METHOD(SamplePackage, "every truncation and extension is refused") {
  ByteVector bytes = readFile(write());
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_THAT(refusalOf(std::span(bytes).first(size)),
               ContainsSubstring(size < 8 ? "not a Tilewright" : "truncated"));
  bytes.emplace_back();
  CHECK_THAT(refusalOf(bytes), ContainsSubstring("other data"));
}

TEST_CASE_METHOD(SamplePackage, "a flipped bit in any byte is refused") {
  ByteVector bytes = readFile(write());
  std::mt19937 random(1);
  for (std::byte &byte : bytes) {
    const std::byte bit = std::byte{1} << (random() % 8);
    byte ^= bit;
    CHECK_THROWS_AS(Package::fromMemory(bytes), Error);
    byte ^= bit;
  }
}

TEST_CASE_METHOD(SamplePackage,
                 "a garbled table with a right checksum is safe") {
  const ByteVector original = readFile(write());
  FileHeader header;
  std::memcpy(&header, original.data(), sizeof header);
  std::mt19937 random(2);
  int refused = 0;
  for (int attempt = 0; attempt < 2000; ++attempt) {
    ByteVector bytes = original;
    const auto encoded =
        std::span(bytes).subspan(sizeof header, header.tableBytes);
    encoded[random() % encoded.size()] ^= std::byte{1} << (random() % 8);
    header.tableChecksum = checksum(encoded);
    std::memcpy(bytes.data(), &header, sizeof header);
    try {
      const Package package = Package::fromMemory(bytes);
      REQUIRE(bytesOf(package.weight(0)) == bytesOf(weight));
    } catch (const Error &) {
      ++refused;
    }
  }
  // Changes to names and to unused bytes leave a valid package.
  CHECK(refused > 1000);
}

TEST_CASE("a vector of long numbers must be aligned") {
  // Four bytes further on, the first number's low half reads as a length of 1.
  const format::PackingT packing{.extents = {1, 1}, .strides = {1, 1}};
  ByteVector bytes = encodeTable(packing);
  REQUIRE(decodeTable<format::PackingT>(bytes));
  auto *table = flatbuffers::GetMutableRoot<flatbuffers::Table>(bytes.data());
  *table->GetAddressOf(format::Packing::VT_EXTENTS) += 4;
  CHECK_FALSE(decodeTable<format::PackingT>(bytes));
}

TEST_CASE_METHOD(SamplePackage, "a newer format is refused by its version") {
  ByteVector bytes = readFile(write());
  bytes[offsetof(FileHeader, version)] = std::byte{99};
  CHECK_THAT(refusalOf(bytes), ContainsSubstring("format version 99") &&
                                   ContainsSubstring("upgrade"));
}

TEST_CASE("the verifier refuses a table that makes no sense") {
  using Sample = SamplePackage;
  const auto refuses = [](const char *complaint, void (*spoil)(Sample &)) {
    Sample sample;
    sample.write();
    spoil(sample);
    CHECK_THAT(messageOf(Fault::Input, [&] { verifyTable(sample.table); }),
               ContainsSubstring(complaint));
  };
  static constexpr auto places = [](Sample &s) {
    return s.program().steps[0]->places.data();
  };
  refuses("no program", [](Sample &s) { s.table.programs.clear(); });
  refuses("different inputs", [](Sample &s) {
    s.table.programs.push_back(
        std::make_unique<tilewright::format::ProgramT>(s.program()));
    s.program().inputs[0]->name = "other";
  });
  refuses("index range", [](Sample &s) {
    auto range = std::make_unique<tilewright::format::IndexRangeT>();
    range->origin = 2;
    range->extents = {2};
    range->strides = {2};
    s.program().inputs[0]->index_ranges.push_back(std::move(range));
  });
  refuses("identifier", [](Sample &s) { s.table.kernels[0]->name = "../a"; });
  refuses("one name", [](Sample &s) { s.table.kernels[0]->name = "add"; });
  refuses("hex digits", [](Sample &s) { s.table.kernels[0]->key = "0"; });
  refuses("one variant",
          [](Sample &s) { s.table.targets[0]->choices.clear(); });
  refuses("checksum", [](Sample &s) { ++s.variant(0).code[0]; });
  refuses("lacks",
          [](Sample &s) { s.variant(0).launches[0]->arguments = {3}; });
  refuses("three", [](Sample &s) { s.variant(0).launches[0]->groups = {4}; });
  refuses("not a constant", [](Sample &s) {
    reverseConstant(s.variant(0));
    s.variant(0).packings[0]->operand = 0;
  });
  refuses("strides", [](Sample &s) {
    reverseConstant(s.variant(0));
    s.variant(0).packings[0]->strides = {INT64_MAX};
  });
  refuses("shape", [](Sample &s) { s.program().inputs[0]->shape = {-2, -2}; });
  refuses("kernel that", [](Sample &s) { s.program().steps[0]->kernel = 2; });
  refuses("arena that", [](Sample &s) { places(s)[0] = {Space::Arena, 1, 0}; });
  refuses("misaligned", [](Sample &s) { places(s)[0] = {Space::Arena, 0, 4}; });
  refuses("beyond",
          [](Sample &s) { places(s)[0] = {Space::Arena, 0, ~127ULL}; });
  refuses("weight that",
          [](Sample &s) { places(s)[1] = {Space::Weight, 1, 0}; });
  refuses("wrong size", [](Sample &s) { s.table.weights[0] = {0, 8, 0}; });
  refuses("overlaps", [](Sample &s) { places(s)[2] = places(s)[0]; });
}

TEST_CASE("a variant's checksum is fixed, as files hold it") {
  format::VariantT variant;
  variant.code = {'a', 'b'};
  variant.schedule = "s";
  variant.launches.push_back(std::make_unique<format::LaunchT>());
  variant.launches[0]->groups = {1, 2, 3};
  variant.scratch.push_back(std::make_unique<format::OperandT>());
  variant.features = {"cl_khr_fp64"};
  reverseConstant(variant);
  CHECK(variantChecksum(variant) == 0x2555c3885a7596f1);
}

TEST_CASE("random packings follow the definition") {
  using enum format::ElementType;
  const auto [type, size] = GENERATE(std::pair(U8, 1), std::pair(F16, 2),
                                     std::pair(F32, 4), std::pair(I64, 8));
  format::KernelT kernel = makeKernel("k");
  kernel.operands[1]->type = type;
  kernel.operands[1]->elements = 30;
  std::vector<std::uint8_t> numbers(30 * size);
  std::iota(numbers.begin(), numbers.end(), 1);
  const ByteVector stored = bytesOf(numbers);

  format::VariantT variant;
  reverseConstant(variant);
  format::PackingT &packing = *variant.packings[0];
  std::mt19937 random(3);
  const auto draw = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int attempt = 0; attempt < 500; ++attempt) {
    packing.origin = draw(-3, 20);
    packing.extents.resize(draw(0, 4));
    packing.strides.resize(packing.extents.size());
    std::ranges::generate(packing.extents, [&] { return draw(0, 4); });
    std::ranges::generate(packing.strides, [&] { return draw(-2, 6); });
    const ConstantLayout layout(kernel, variant, 1);
    ByteVector packed(layout.packedBytes(), std::byte{0xee});
    layout.pack(stored, packed.data());
    REQUIRE(packed == packByDefinition(packing, stored, size));
  }
}

TEST_CASE("a packing that changes nothing equals no packing") {
  const format::KernelT kernel = makeKernel("k");
  const ConstantLayout plain(kernel, {}, 1);
  format::VariantT variant;
  reverseConstant(variant);
  CHECK(ConstantLayout(kernel, variant, 1) != plain);
  variant.packings[0]->origin = 0;
  variant.packings[0]->extents = {2, 1, 2};
  variant.packings[0]->strides = {2, 7, 1};
  CHECK(ConstantLayout(kernel, variant, 1) == plain);
}
