// Reads a model's input from NumPy's .npy format, in whatever order and type it
// was saved, and writes outputs in it.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>

namespace tilewright::arrays {

struct Input {
  /// Row-major, and of the port's type.
  std::vector<std::byte> bytes;
  /// For the user, if the array had to be converted from another type.
  std::string note;
};

/// Fills its argument with the next bytes of a stream, and returns how many it
/// filled: fewer only at the end.
using ReadBytes = std::function<std::size_t(std::span<std::byte>)>;

/// Throws an Error that names `file` and the port unless the array suits it.
/// The shape is compared first, so a header cannot make this allocate more than
/// the port warrants.
Input readNpy(const ReadBytes &read, const std::string &file,
              const format::PortT &port);
Input readNpyFile(const std::filesystem::path &path, const format::PortT &port);

/// Reads only the header, so the shape may be absurd.
std::vector<std::int64_t> readNpyShape(const ReadBytes &read,
                                       const std::string &file);
/// For an array whose shape nothing dictates. The file has room for that shape.
std::vector<std::int64_t> readNpyShape(const std::filesystem::path &path);

std::vector<std::byte> encodeNpy(const format::PortT &port,
                                 std::span<const std::byte> bytes);

} // namespace tilewright::arrays
