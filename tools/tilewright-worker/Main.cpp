// The process in which the tuner's candidates meet the driver. The compiler
// starts it; people do not.

#include "runtime/Base/Error.h"
#include "runtime/Device/Crashes.h"
#include "runtime/System/Console.h"
#include "tuner/Measure/Server.h"

#include <cstdio>

int main() {
  tilewright::prepareConsole();
  std::optional parent = tilewright::Connection::toParent();
  if (!parent) {
    std::fputs("error: tilewright-worker is a part of the tuner; run "
               "'tilewright tune' instead\n",
               stderr);
    return static_cast<int>(tilewright::Fault::Usage);
  }
  // The tuner sees every crash for itself, and kills a worker when it likes.
  static tilewright::Suspect unheeded;
  tilewright::reportSuspectsTo(unheeded);
  try {
    tilewright::tuner::serve(tilewright::tuner::Channel(std::move(*parent)));
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return static_cast<int>(tilewright::Fault::Input);
  }
}
