// NumPy's files in all their forms, and conversion to a model's element types.

#include "runtime/Base/NarrowFloat.h"
#include "test/unit/Samples.h"
#include "tools/tilewright/Arrays/Conversion.h"
#include "tools/tilewright/Arrays/Npz.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

using namespace tilewright;
using namespace tilewright::arrays;
using namespace tilewright::test;
using enum format::ElementType;

namespace {

std::string headerOf(const char *type, const char *shape,
                     bool fortran = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n",
                     type, fortran ? "True" : "False", shape);
}

ByteVector npyOf(const std::string &header, const ByteVector &data,
                 char version = 1) {
  std::string start = "\x93NUMPY";
  start += {version, 0, static_cast<char>(header.size()), 0};
  start.append(version == 1 ? 0 : 2, '\0').append(header);
  ByteVector file = bytesOf(start);
  std::ranges::copy(data, std::back_inserter(file));
  return file;
}

struct Fixture {
  Input read(const ByteVector &file) const {
    writeFile(path, file);
    return readNpyFile(path, *port);
  }

  std::string refusalOf(const ByteVector &file) const {
    std::string message = messageOf(Fault::Input, [&] { read(file); });
    CHECK_THAT(message, ContainsSubstring(path.string() + ": input 'x'"));
    return message;
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "array";
  std::unique_ptr<format::PortT> port = makePort("x", F32, {2, 3});
  ByteVector data = bytesOf(Floats{1, 2, 3, 4, 5, 6});
};

} // namespace

TEST_CASE_METHOD(Fixture, "each version and spelling of a header is read") {
  const char version = GENERATE(1, 2, 3);
  const std::string header =
      GENERATE(headerOf("'<f4'", "(2, 3)"),
               R"({"shape":(2L,3L,),"fortran_order":False,"descr":"=f4"})");
  const Input input = read(npyOf(header, data, version));
  CHECK(input.bytes == data);
  CHECK(input.note.empty());
}

TEST_CASE_METHOD(Fixture, "order, byte order and type are converted") {
  // Reversing all the bytes makes them big-endian, and puts the last first.
  ByteVector stored = bytesOf(std::vector<double>{6, 3, 5, 2, 4, 1});
  std::ranges::reverse(stored);
  const Input input = read(npyOf(headerOf("'>f8'", "(2, 3)", true), stored));
  CHECK(input.bytes == data);
  CHECK(input.note == "input 'x' was converted from f64 to f32");
}

TEST_CASE_METHOD(Fixture, "bf16 travels as uint16, and a bool is 0 or 1") {
  port = makePort("x", BF16, {});
  const ByteVector bits = bytesOf(std::vector<std::uint16_t>{0x3f81});
  CHECK(read(npyOf(headerOf("'<u2'", "()"), bits)).bytes == bits);
  port = makePort("x", Bool, {2});
  CHECK(read(npyOf(headerOf("'|b1'", "(2,)"), bytesOf("\7"))).bytes ==
        bytesOf("\1"));
}

TEST_CASE_METHOD(Fixture, "a wrong or hostile header is refused") {
  const auto [header, complaint] = GENERATE(table<std::string, std::string>({
      {headerOf("'<f4'", "(3, 2)"), "expected shape 2x3, but found 3x2"},
      {headerOf("'<f4'", "(4611686018427387904, 4)"), "expected shape"},
      {headerOf("'<f4'", "(99999999999999999999,)"), "malformed"},
      {headerOf("'<f4'", "(-2, -3)"), "malformed"},
      {headerOf("'<f4'", "(2 3)"), "malformed"},
      {headerOf("'|O'", "(2, 3)"), "'|O' is not supported"},
      {headerOf("''", "(2, 3)"), "not supported"},
      {headerOf("[('a', '<f4')]", "(2, 3)"), "structured"},
      {"{'descr': '<f4', 'shape': (2, 3)}", "malformed"},
      {"{'descr': '<f4", "malformed"},
      {"", "malformed"},
  }));
  CHECK_THAT(refusalOf(npyOf(header, data)), ContainsSubstring(complaint));
}

TEST_CASE_METHOD(Fixture, "every truncation of an array is refused") {
  ByteVector file = encodeNpy(*port, data);
  CHECK(read(file).bytes == data);
  file.emplace_back();
  CHECK_THAT(refusalOf(file), ContainsSubstring("other data"));
  for (file.pop_back(); !file.empty();) {
    file.pop_back();
    refusalOf(file);
  }
}

TEST_CASE("integers convert only where they fit") {
  const auto from = [](std::int64_t value, format::ElementType to) {
    return convert(bytesOf(std::vector{value}), I64, to);
  };
  CHECK(from(-128, I8) == bytesOf(std::vector<std::int8_t>{-128}));
  CHECK(from(INT64_MAX, U64) == bytesOf(std::vector{INT64_MAX}));
  CHECK(from(3, F32) == bytesOf(Floats{3}));
  CHECK_THROWS_WITH(from(128, I8), ContainsSubstring("value 128"));
  CHECK_THROWS_AS(from(-1, U64), Error);
  CHECK_THROWS_AS(from(2, Bool), Error);
  CHECK_THROWS_AS(from((1 << 24) + 1, F32), Error);
  CHECK_THROWS_WITH(convert(bytesOf(Floats{1}), F32, I32),
                    ContainsSubstring("expected type i32, but found f32"));
}

TEST_CASE("16-bit floats round to the nearest, ties to even") {
  CHECK(float16.encode(1) == 0x3c00);
  CHECK(float16.encode(1 + 0x1p-11) == 0x3c00);
  CHECK(float16.encode(1 + 0x3p-11) == 0x3c02);
  CHECK(float16.encode(65519) == 0x7bff);
  CHECK(float16.encode(-1e300) == 0xfc00);
  CHECK(float16.encode(0x1p-24) == 1);
  CHECK(bfloat16.encode(-2) == 0xc000);
  CHECK(std::isnan(float16.decode(float16.encode(NAN))));
  for (const NarrowFloat narrow : {float16, bfloat16})
    for (int bits = 0; bits <= UINT16_MAX; ++bits)
      if (const double value = narrow.decode(bits); !std::isnan(value))
        REQUIRE(narrow.encode(value) == bits);
}

TEST_CASE_METHOD(Fixture, "an archive keeps odd names, and is reproducible") {
  const std::vector<std::string> names = {"",      "../a/0", "a=\"b\"",
                                          "x.npy", "größe",  "\xff"};
  std::vector<std::unique_ptr<format::PortT>> ports;
  std::vector<ByteVector> arrays;
  for (const std::string &name : names) {
    ports.push_back(makePort(name, U8, {std::ssize(name)}));
    arrays.push_back(bytesOf(name));
  }
  const ByteVector file = encodeNpz(
      ports, std::vector<std::span<std::byte>>(arrays.begin(), arrays.end()));
  // The time and date of the first entry are the start of 1980.
  CHECK(bytesOf(std::span(file).subspan(10, 4)) == bytesOf("\0\0\x21"));
  writeFile(path, file);
  const NpzReader archive(path);
  CHECK_THAT(archive.names(), Catch::Matchers::UnorderedEquals(names));
  for (const auto &each : ports)
    CHECK(archive.read(*each).bytes == bytesOf(each->name));

  writeFile(path, encodeNpz({}, {}));
  CHECK(NpzReader(path).names().empty());
}

TEST_CASE_METHOD(Fixture, "a damaged archive is refused") {
  ByteVector file = encodeNpz({&port, 1}, std::array{std::span(data)});
  SECTION("empty") { file.clear(); }
  SECTION("truncated") { file.resize(file.size() / 2); }
  SECTION("one element changed") {
    *std::ranges::search(file, data).begin() = std::byte{1};
  }
  writeFile(path, file);
  CHECK_THAT(messageOf(Fault::Input, [&] { NpzReader(path).read(*port); }),
             ContainsSubstring(path.string()));
}
