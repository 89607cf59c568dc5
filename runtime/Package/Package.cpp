// Reads a package: header, table, then weights. Each part is checked before
// anything in it is believed.

#include "runtime/Package/Package.h"

#include "runtime/Base/Checksum.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/FileHeader.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/Verifier.h"

#include <algorithm>

namespace tilewright {
namespace {

using Bytes = std::span<const std::byte>;

Error damaged(const std::string &reason) {
  return {Fault::Input,
          "the package is damaged (" + reason + "); copy or compile it again"};
}

Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (!fitsWithin(offset, size, bytes.size()))
    throw Error(Fault::Input,
                "the package is truncated; copy or compile it again");
  return bytes.subspan(offset, size);
}

void checkPadding(Bytes bytes, std::uint64_t start, std::uint64_t end) {
  if (std::ranges::any_of(slice(bytes, start, end - start),
                          [](std::byte b) { return b != std::byte{0}; }))
    throw damaged("its padding is not zero");
}

FileHeader readHeader(Bytes bytes) {
  if (!Package::looksLikePackage(bytes))
    throw Error(Fault::Input, "not a Tilewright package; make one from a "
                              "model with 'tilewright compile'");
  FileHeader header;
  std::memcpy(&header, slice(bytes, 0, sizeof header).data(), sizeof header);
  if (header.version > packageVersion)
    throw Error(Fault::Input,
                "the package has format version " +
                    std::to_string(header.version) + ", newer than version " +
                    std::to_string(packageVersion) +
                    " that this runtime reads; upgrade Tilewright");
  if (header.version < oldestPackageVersion)
    throw damaged("no release has its format version");
  return header;
}

format::PackageT readTable(Bytes bytes, const FileHeader &header) {
  const Bytes encoded = slice(bytes, sizeof header, header.tableBytes);
  if (checksum(encoded) != header.tableChecksum)
    throw damaged("its table has a wrong checksum");
  auto table = decodeTable<format::PackageT>(encoded);
  if (!table)
    throw damaged("its table is malformed");
  try {
    verifyTable(*table);
  } catch (const Error &error) {
    throw damaged(error.what());
  }
  return std::move(*table);
}

std::vector<Bytes> readWeights(Bytes area,
                               std::span<const format::Segment> segments) {
  std::vector<Bytes> weights;
  std::uint64_t end = 0;
  for (const format::Segment &segment : segments) {
    if (segment.offset() < end || segment.offset() % segmentAlignment != 0)
      throw damaged("a weight is out of place");
    checkPadding(area, end, segment.offset());
    weights.push_back(slice(area, segment.offset(), segment.bytes()));
    if (checksum(weights.back()) != segment.checksum())
      throw damaged("a weight has a wrong checksum");
    end = segment.offset() + segment.bytes();
  }
  if (end != area.size())
    throw damaged("other data follows it");
  return weights;
}

} // namespace

Package::Package(Bytes bytes, std::string name) : source(std::move(name)) {
  try {
    const FileHeader header = readHeader(bytes);
    contents = readTable(bytes, header);
    tableChecksum = header.tableChecksum;
    checkPadding(bytes, header.tableEnd(), header.weightArea());
    segments =
        readWeights(bytes.subspan(header.weightArea()),
                    contents.weightless ? std::span<const format::Segment>()
                                        : contents.weights);
  } catch (const Error &error) {
    throw Error(error.fault(), source + ": " + error.what());
  }
}

Package::Package(std::string name, format::PackageT table,
                 std::vector<Bytes> weights)
    : source(std::move(name)), contents(std::move(table)),
      segments(std::move(weights)) {
  verifyTable(contents);
}

Package Package::open(const std::filesystem::path &path) {
  MappedFile file(path);
  Package package(file.bytes(), path.string());
  package.file = std::move(file);
  return package;
}

Package Package::fromMemory(Bytes bytes) { return {bytes, "<memory>"}; }

bool Package::looksLikePackage(Bytes bytes) {
  const Bytes magic = std::as_bytes(std::span(packageMagic));
  return bytes.size() >= magic.size() &&
         std::ranges::equal(bytes.first(magic.size()), magic);
}

void Package::requireWeights() const {
  if (contents.weightless)
    throw Error(Fault::Input,
                source + ": the package has no weights, so it can only be "
                         "tuned; compile the model without --no-weights");
}

Bytes Package::weight(std::size_t index) const {
  requireWeights();
  return segments.at(index);
}

void Package::evictWeight(std::size_t index) const {
  if (file)
    file->evict(weight(index));
}

} // namespace tilewright
