// The main function of every unit test program. It keeps the tests away from
// the user's caches and tuning database.

#define CATCH_CONFIG_RUNNER
#include "test/unit/Catch.h"

#include "runtime/Base/Files.h"

#include <cstdlib>

// NOLINTNEXTLINE(bugprone-exception-escape): ending the tests is right.
int main(int argc, char **argv) {
  const tilewright::TemporaryFolder home;
  ::setenv("XDG_CACHE_HOME", (home.path() / "cache").c_str(), 1);
  ::setenv("XDG_DATA_HOME", (home.path() / "data").c_str(), 1);
  ::unsetenv("TILEWRIGHT_DB");
  // Their kernels are in OpenCL C, and with no GPU the host would come first.
  ::setenv("TILEWRIGHT_DEVICE", "opencl:0", /*replace=*/0);
  return Catch::Session().run(argc, argv);
}
