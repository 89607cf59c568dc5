// tilewright devices: lists what --device can name.

#include "runtime/Base/Error.h"
#include "runtime/Device/Discovery.h"
#include "runtime/System/Files.h"
#include "tools/Console/Outputs.h"
#include "tools/Console/ProgramMain.h"
#include "tools/Console/Table.h"
#include "tools/tilewright/Commands.h"
#include "tools/tilewright/Json.h"
#include "tools/tilewright/Supervisor.h"

#include <algorithm>

namespace tilewright::command {
namespace {

std::optional<std::size_t> findDefault() {
  try {
    const std::string &address = findDevice("").info.address;
    return std::ranges::find(availableDevices(), address,
                             [](const auto &d) { return d.info.address; }) -
           availableDevices().begin();
  } catch (const Error &error) {
    report("warning", error.what());
    return std::nullopt;
  }
}

void printText(std::span<const AvailableDevice> found,
               std::optional<std::size_t> chosen) {
  Table table("><<<><<",
              {"#", "address", "name", "kind", "units", "driver", ""});
  for (std::size_t i = 0; i < found.size(); ++i) {
    const DeviceInfo &info = found[i].info;
    table.add({std::to_string(i), info.address, info.identity.name,
               std::string(kindName(info.kind)),
               std::to_string(info.identity.compute_units),
               info.identity.driver, i == chosen ? "(default)" : ""});
  }
  table.print();
}

} // namespace

void devices(const DevicesOptions &options) {
  superviseDrivers();
  const std::span<const AvailableDevice> found = availableDevices();
  for (const std::string &warning : passedOverApis())
    report("warning", warning);
  if (!options.profile.empty()) {
    checkOutput(options.profile);
    const std::string text = profileJson(findDevice(options.device).info);
    AtomicFile file(options.profile);
    file.write(std::as_bytes(std::span(text)));
    file.commit();
  }
  const std::optional<std::size_t> chosen = findDefault();
  if (options.json)
    printJson(found, chosen);
  else
    printText(found, chosen);
}

} // namespace tilewright::command
