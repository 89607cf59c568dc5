// The parts of Files.h that ask nothing of the system itself.

#include "runtime/System/Files.h"

#include "runtime/System/Paths.h"

#include <utility>

namespace tilewright {

MappedFile::MappedFile(MappedFile &&other) noexcept
    : mapping(std::exchange(other.mapping, {})) {}

MappedFile &MappedFile::operator=(MappedFile &&other) noexcept {
  std::swap(mapping, other.mapping);
  return *this;
}

TemporaryFolder::~TemporaryFolder() {

  if (!origin.isInChild())
    removeFolder(folder);
}

void checkWritable(const std::filesystem::path &path) {
  const AtomicFile probe(path);
}

} // namespace tilewright
