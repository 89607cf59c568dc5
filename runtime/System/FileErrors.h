// What each system's side of Files.h has in common.

#pragma once

#include "runtime/Base/Error.h"

#include <filesystem>
#include <random>

namespace tilewright {

inline Error readError(const std::filesystem::path &path,
                       const std::string &reason) {
  return {Fault::Input, path.string() + ": cannot read the file (" + reason +
                            "); check the path"};
}

inline Error writeError(const std::filesystem::path &path,
                        const std::string &reason) {
  return {Fault::Input, path.string() + ": cannot write the file (" + reason +
                            "); choose another path"};
}

inline Error irregularFileError(const std::filesystem::path &path) {
  return {Fault::Input,
          path.string() + ": is not a regular file; check the path"};
}

inline Error temporaryFolderError(const std::filesystem::path &path,
                                  const std::string &variable) {
  return {Fault::Input, path.string() +
                            ": cannot create a temporary folder; set " +
                            variable + " to a writable one"};
}

/// One that no other process will choose.
inline std::string uniqueName() {
  std::random_device random;
  return "tilewright-" + std::to_string(random()) + "-" +
         std::to_string(random());
}

} // namespace tilewright
