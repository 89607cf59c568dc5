// Each suspect has a folder, with a marker for each process that is at risk.

#include "runtime/Device/Crashes.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/UserFolders.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Process.h"

#include <algorithm>
#include <chrono>
#include <fstream>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

/// How long an API's crash counts, since nothing shows when it has been cured.
constexpr std::chrono::hours apiMemory{24};

struct Watcher {
  Suspect *current = nullptr;
  std::vector<Suspect> crashed;
};

Watcher &watcher() {
  static Watcher state;
  return state;
}

fs::path folderOf(const Suspect &suspect) {
  const fs::path cache = cacheFolder();
  if (cache.empty())
    return {};
  // Machines that share a home folder do not share their drivers' health.
  return cache / (isOnNetwork(cache) ? "crashes-" + machineName() : "crashes") /
         suspect.name.data();
}

} // namespace

Suspect::Suspect(const DeviceInfo &device) {
  if (!device.isHost())
    (device.identity.api + "-" +
     std::to_string(digestOf(device.identity).value()))
        .copy(name.data(), name.size() - 1);
}

Suspect::Suspect(std::string_view api) : isApi(true) {
  api.copy(name.data(), name.size() - 1);
}

CrashWatch::CrashWatch(const Suspect &suspect) {
  if (watcher().current != nullptr)
    outer = std::exchange(*watcher().current, suspect);
  else if (suspect && !folderOf(suspect).empty())
    marker.emplace(folderOf(suspect));
}

CrashWatch::~CrashWatch() {
  if (watcher().current != nullptr)
    *watcher().current = outer;
}

void reportSuspectsTo(Suspect &current) { watcher().current = &current; }

bool isSupervised() { return watcher().current != nullptr; }

void recordCrash(const Suspect &suspect) {
  watcher().crashed.push_back(suspect);
  const fs::path folder = folderOf(suspect);
  if (std::error_code error; fs::create_directories(folder, error) || !error)
    std::ofstream(folder / "crashed").flush();
}

void refuseIfCrashed(const Suspect &suspect, bool insists) {
  if (!suspect)
    return;
  const fs::path folder = folderOf(suspect);
  // A process lists its devices once, maybe before it hears any name.
  const std::string cure = std::string("; to try it again, ") +
                           (suspect.isApi ? "" : "name the device or ") +
                           "delete " + folder.string();
  if (std::ranges::count(watcher().crashed, suspect) > 0)
    throw Error(Fault::Device,
                "the driver crashed" +
                    (insists ? "; update it or choose another device" : cure));
  std::error_code ignored;
  for (const fs::directory_entry &marker :
       fs::directory_iterator(folder, ignored)) {
    if (!HeldFile::isAbandoned(marker))
      continue;
    const auto age =
        fs::file_time_type::clock::now() - marker.last_write_time(ignored);
    if (!insists && !(suspect.isApi && age > apiMemory))
      throw Error(
          Fault::Device,
          "the driver crashed in an earlier run, or was killed as it started" +
              cure);
    fs::remove(marker, ignored);
  }
}

} // namespace tilewright
