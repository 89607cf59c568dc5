// The process in which the tuner's candidates meet the driver. The compiler
// starts it; people do not.

#include "runtime/Base/Error.h"
#include "runtime/Device/Crashes.h"
#include "tuner/Measure/Server.h"

#include <cstdio>

#include <fcntl.h>
#include <sys/stat.h>

int main() {
  using tilewright::tuner::Channel;
  struct stat status = {};
  if (::fstat(Channel::workerDescriptor, &status) != 0 ||
      !S_ISSOCK(status.st_mode)) {
    std::fputs("error: tilewright-worker is a part of the tuner; run "
               "'tilewright tune' instead\n",
               stderr);
    return static_cast<int>(tilewright::Fault::Usage);
  }
  // A linker that the driver starts must not hold the channel open.
  ::fcntl(Channel::workerDescriptor, F_SETFD, FD_CLOEXEC);
  // The tuner sees every crash for itself, and kills a worker when it likes.
  static tilewright::Suspect unheeded;
  tilewright::reportSuspectsTo(unheeded);
  try {
    tilewright::tuner::serve(Channel(Channel::workerDescriptor));
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return static_cast<int>(tilewright::Fault::Input);
  }
}
