// Compiles xxHash into the runtime, so that it is not a dependency of the
// installed library.

#include "runtime/Base/Checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tilewright {

std::uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

} // namespace tilewright
