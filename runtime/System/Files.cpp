// The parts of Files.h that ask nothing of the system itself.

#include "runtime/System/Files.h"

#include <utility>

namespace tilewright {

MappedFile::MappedFile(MappedFile &&other) noexcept
    : mapping(std::exchange(other.mapping, {})) {}

MappedFile &MappedFile::operator=(MappedFile &&other) noexcept {
  std::swap(mapping, other.mapping);
  return *this;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!origin.isInChild())
    std::filesystem::remove_all(folder, ignored);
}

void checkWritable(const std::filesystem::path &path) {
  const AtomicFile probe(path);
}

} // namespace tilewright
