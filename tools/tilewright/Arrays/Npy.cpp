// A .npy file is a magic number, a version, the length of a header, the header,
// and the elements.

#include "tools/tilewright/Arrays/Npy.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"
#include "runtime/System/Files.h"
#include "tools/tilewright/Arrays/Conversion.h"
#include "tools/tilewright/Arrays/NpyHeader.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilewright::arrays {
namespace {

using format::ElementType;
using ByteVector = std::vector<std::byte>;

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t maxHeaderBytes = 1 << 16;

void readExactly(const ReadBytes &read, std::span<std::byte> bytes) {
  if (read(bytes) != bytes.size())
    throw Error(Fault::Input, "the array is truncated; save it again");
}

ReadBytes readerOf(const MappedFile &file) {
  return [rest = file.bytes()](std::span<std::byte> bytes) mutable {
    const std::size_t count = std::min(bytes.size(), rest.size());
    std::ranges::copy(rest.first(count), bytes.begin());
    rest = rest.subspan(count);
    return count;
  };
}

NpyHeader readHeader(const ReadBytes &read) {
  std::string start(magic.size() + 2, '\0');
  read(std::as_writable_bytes(std::span(start)));
  if (!start.starts_with(magic))
    throw Error(Fault::Input,
                start.starts_with("PK")
                    ? "this is a .npz archive; give it with --inputs"
                    : "not a .npy array; save one with numpy.save");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  std::uint32_t length = 0;
  readExactly(read, std::as_writable_bytes(std::span(&length, 1))
                        .first(version == 1 ? 2 : 4));
  if (version < 1 || version > 3 || length > maxHeaderBytes)
    throw Error(Fault::Input, "the array's header has an unknown version or "
                              "length; save the array again with NumPy");
  std::string text(length, '\0');
  readExactly(read, std::as_writable_bytes(std::span(text)));
  return parseNpyHeader(text);
}

void swapBytes(ByteVector &elements, std::size_t size) {
  for (std::size_t at = 0; at < elements.size(); at += size)
    std::ranges::reverse(std::span(elements).subspan(at, size));
}

ByteVector toRowMajor(const ByteVector &columnMajor, std::size_t size,
                      std::span<const std::int64_t> shape) {
  ByteVector result(columnMajor.size());
  for (std::size_t from = 0; from < result.size() / size; ++from) {
    // The least significant digit of one position is the other's most.
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::int64_t extent : shape) {
      const auto base = static_cast<std::size_t>(extent);
      to = (to * base) + (rest % base);
      rest /= base;
    }
    std::copy_n(&columnMajor[from * size], size, &result[to * size]);
  }
  return result;
}

ByteVector readElements(const ReadBytes &read, const NpyHeader &header) {
  const std::size_t size = elementBytes(header.type);
  const std::size_t total = countElements(header.shape).value() * size;
  // An open input takes the header's word for its shape, so memory follows the
  // bytes that do arrive.
  constexpr std::size_t firstBytes = std::size_t{64} << 20;
  ByteVector elements;
  while (elements.size() < total) {
    const std::size_t done = elements.size();
    elements.resize(std::min(total, std::max(firstBytes, 4 * done)));
    readExactly(read, std::span(elements).subspan(done));
  }
  // Reaching the end is also what makes an archive verify its checksum.
  if (std::byte extra{}; read({&extra, 1}) != 0)
    throw Error(Fault::Input, "other data follows the array; save it again");
  if (header.bigEndian)
    swapBytes(elements, size);
  if (header.type == ElementType::Bool)
    std::ranges::replace_if(
        elements, [](std::byte b) { return b != std::byte{0}; }, std::byte{1});
  if (header.fortranOrder)
    return toRowMajor(elements, size, header.shape);
  return elements;
}

Input readInput(const ReadBytes &read, const format::PortT &port) {
  const NpyHeader header = readHeader(read);
  if (header.shape != port.shape)
    throw Error(
        Fault::Input,
        fmt::format("expected shape {}, but found {}; reshape the array "
                    "or compile the model for its shape",
                    shapeText(port.shape), shapeText(header.shape)));
  ByteVector elements = readElements(read, header);
  if (header.type == port.type ||
      (header.type == ElementType::U8 && isCoded(port.type)) ||
      (header.type == ElementType::U16 && port.type == ElementType::BF16))
    return {std::move(elements)};
  return {convert(elements, header.type, port.type),
          fmt::format("input '{}' was converted from {} to {}", port.name,
                      elementName(header.type), elementName(port.type))};
}

} // namespace

Input readNpy(const ReadBytes &read, const std::string &file,
              const format::PortT &port) {
  try {
    return readInput(read, port);
  } catch (const Error &error) {
    throw Error(error.fault(), fmt::format("{}: input '{}': {}", file,
                                           port.name, error.what()));
  }
}

Input readNpyFile(const std::filesystem::path &path,
                  const format::PortT &port) {
  const MappedFile file(path);
  return readNpy(readerOf(file), path.string(), port);
}

std::vector<std::int64_t> readNpyShape(const ReadBytes &read,
                                       const std::string &file) {
  try {
    return readHeader(read).shape;
  } catch (const Error &error) {
    throw Error(error.fault(), file + ": " + error.what());
  }
}

std::vector<std::int64_t> readNpyShape(const std::filesystem::path &path) {
  const MappedFile file(path);
  std::vector<std::int64_t> shape = readNpyShape(readerOf(file), path.string());
  if (countElements(shape).value_or(UINT64_MAX) > file.bytes().size())
    throw Error(Fault::Input,
                path.string() + ": the array is truncated; save it again");
  return shape;
}

ByteVector encodeNpy(const format::PortT &port,
                     std::span<const std::byte> bytes) {
  constexpr std::size_t prefixBytes = magic.size() + 4;
  constexpr std::size_t dataAlignment = 64;
  std::string header = printNpyHeader(
      isCoded(port.type) ? ElementType::U8 : port.type, port.shape);
  const std::size_t length =
      alignUp(prefixBytes + header.size() + 1, dataAlignment) - prefixBytes;
  header.resize(length, ' ');
  header.back() = '\n';

  std::string start(magic);
  start += {1, 0, static_cast<char>(length), static_cast<char>(length >> 8)};
  start += header;
  ByteVector file(start.size() + bytes.size());
  const auto end =
      std::ranges::copy(std::as_bytes(std::span(start)), file.begin()).out;
  std::ranges::copy(bytes, end);
  return file;
}

} // namespace tilewright::arrays
