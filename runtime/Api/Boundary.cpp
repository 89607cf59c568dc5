// The C API's errors, and its reading of option structs from other
// versions of the header.

#include "runtime/Api/Boundary.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <span>

namespace tilewright::api {
namespace {

/// Of fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 2048> lastError;

tw_status record(tw_status status, const char *message) {
  std::snprintf(lastError.data(), lastError.size(), "%s", message);
  return status;
}

static_assert(TW_ERROR_INPUT == static_cast<int>(Fault::Input) &&
              TW_ERROR_USAGE == static_cast<int>(Fault::Usage) &&
              TW_ERROR_DEVICE == static_cast<int>(Fault::Device) &&
              TW_ERROR_CANCELLED == static_cast<int>(Fault::Cancelled));

} // namespace

tw_status recordFailure() noexcept {
  try {
    throw;
  } catch (const Error &error) {
    return record(static_cast<tw_status>(error.fault()), error.what());
  } catch (const std::bad_alloc &) {
    return record(TW_ERROR_MEMORY, "out of memory");
  } catch (const std::exception &error) {
    return record(TW_ERROR_INTERNAL, error.what());
  } catch (...) {
    return record(TW_ERROR_INTERNAL, "an unknown exception was thrown");
  }
}

void copyOptions(const void *given, void *known, std::size_t size) {
  constexpr std::size_t maxSize = 4096;
  const std::size_t givenSize = *static_cast<const std::size_t *>(given);
  if (givenSize < sizeof givenSize || givenSize > maxSize)
    throw Error(Fault::Usage, "set the options' struct_size to their sizeof");
  const std::span bytes(static_cast<const char *>(given), givenSize);
  const std::size_t shared = std::min(size, givenSize);
  if (std::ranges::any_of(bytes.subspan(shared), [](char b) { return b != 0; }))
    throw Error(Fault::Usage,
                "an option is set that version " TILEWRIGHT_VERSION
                " of the library lacks; upgrade it");
  std::memcpy(known, given, shared);
}

void checkFlags(std::uint64_t flags, std::uint64_t known) {
  if ((flags & ~known) != 0)
    throw Error(Fault::Usage, "a flag is set that version " TILEWRIGHT_VERSION
                              " of the library lacks; upgrade it");
}

const char *latestFailure() noexcept { return lastError.data(); }

} // namespace tilewright::api
