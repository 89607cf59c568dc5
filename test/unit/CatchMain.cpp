// The main function of every unit test program. It keeps the tests away from
// the user's caches and tuning database.

#define CATCH_CONFIG_RUNNER
#include "test/unit/Catch.h"

#include "runtime/System/Files.h"

#include <cstdlib>

using namespace tilewright;

// NOLINTNEXTLINE(bugprone-exception-escape): ending the tests is right.
int main(int argc, char **argv) {
  const TemporaryFolder home;
  setEnvironmentVariable("XDG_CACHE_HOME", (home.path() / "cache").string());
  setEnvironmentVariable("XDG_DATA_HOME", (home.path() / "data").string());
  setEnvironmentVariable("TILEWRIGHT_DB", "");
  // Their kernels are in OpenCL C, and with no GPU the host would come first.
  if (std::getenv("TILEWRIGHT_DEVICE") == nullptr)
    setEnvironmentVariable("TILEWRIGHT_DEVICE", "opencl:0");
  return Catch::Session().run(argc, argv);
}
