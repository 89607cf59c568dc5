// NumPy's .npz format: a zip archive, perhaps compressed, with one .npy file
// for each named array.

#pragma once

#include "runtime/System/Files.h"
#include "tools/tilewright/Arrays/Npy.h"

#include <map>
#include <memory>

struct zip;

namespace tilewright::arrays {

class NpzReader {
public:
  explicit NpzReader(const std::filesystem::path &path);

  std::vector<std::string> names() const;

  /// Reads the array that has the port's name, which must be among names().
  Input read(const format::PortT &port) const;
  std::vector<std::int64_t> shape(const std::string &name) const;

private:
  ReadBytes open(const std::string &name) const;

  std::string fileName;
  MappedFile file;
  std::shared_ptr<zip> archive;
  /// Each array's position in the archive.
  std::map<std::string, std::uint64_t> entries;
};

/// An archive with the bytes of each port. The same arguments give the same
/// bytes.
std::vector<std::byte>
encodeNpz(std::span<const std::unique_ptr<format::PortT>> ports,
          std::span<const std::span<std::byte>> arrays);

} // namespace tilewright::arrays
