// Lays out a package's weights, then streams its header, table and weights to
// the file.

#include "runtime/Package/PackageWriter.h"

#include "runtime/Base/Checksum.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/FileHeader.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/ShapedProgram.h"
#include "runtime/Package/Verifier.h"
#include "runtime/System/Files.h"

#include <algorithm>

namespace tilewright {
namespace {

using Bytes = std::span<const std::byte>;

std::vector<format::Segment> layOut(std::span<const Bytes> weights) {
  std::vector<format::Segment> segments;
  std::uint64_t end = 0;
  for (const Bytes weight : weights) {
    const std::uint64_t offset = alignUp(end, segmentAlignment);
    segments.emplace_back(offset, weight.size(), checksum(weight));
    end = offset + weight.size();
  }
  return segments;
}

std::uint64_t versionFor(const format::PackageT &table) {
  std::uint64_t version = fixedPackageVersion;
  for (const auto &program : table.programs) {
    for (const auto *ports : {&program->inputs, &program->outputs})
      for (const auto &port : *ports)
        if (isCoded(port->type))
          return packageVersion;
    if (isStaged(*program) || !program->states.empty())
      return packageVersion;
    if (isOpen(*program))
      version = flatPackageVersion;
  }
  return version;
}

void writePadding(AtomicFile &file, std::uint64_t bytes) {
  static constexpr std::array<std::byte, segmentAlignment> zeros = {};
  file.write(std::span(zeros).first(bytes));
}

} // namespace

void writePackage(const std::filesystem::path &path, format::PackageT &table,
                  std::span<const Bytes> weights) {
  if (table.weightless)
    weights = {};
  else
    table.weights = layOut(weights);
  try {
    verifyTable(table);
  } catch (const Error &error) {
    throw Error(Fault::Input, path.string() +
                                  ": the package would be invalid (" +
                                  error.what() + "); please report this bug");
  }
  const std::vector<std::byte> encoded = encodeTable(table);
  const FileHeader header{.version = versionFor(table),
                          .tableBytes = encoded.size(),
                          .tableChecksum = checksum(encoded)};

  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(encoded);
  writePadding(file, header.weightArea() - header.tableEnd());
  std::uint64_t end = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    writePadding(file, table.weights[i].offset() - end);
    file.write(weights[i]);
    end = table.weights[i].offset() + weights[i].size();
  }
  file.commit();
}

} // namespace tilewright
