// tilewright check: runs a package's self-check on the code that a device would
// choose first. Unlike a run, it does not move on from a failure.

#include "runtime/Base/Error.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Execution/SelfCheck.h"
#include "tools/Console/Printable.h"
#include "tools/tilewright/Runner.h"
#include "tools/tilewright/Supervisor.h"

#include <fmt/core.h>

namespace tilewright::command {

void check(const ModelOptions &options) {
  superviseDrivers();
  const Package package = Package::open(options.package);
  ModelOptions unchecked = options;
  unchecked.skipsCheck = true;

  const DeviceInfo &device =
      findDevice(options.device,
                 std::bind_front(canRun, std::cref(package.table())))
          .info;
  refuseIfCrashed(Suspect(device), !selectorOrDefault(options.device).empty());
  unchecked.device = device.address;
  const std::shared_ptr<const Model> model = loadModel(package, unchecked);
  const CrashWatch watch{Suspect(model->device().info())};
  runSelfCheck(model);
  fmt::print("Passed on {}, with target {}\n",
             printable(deviceLabel(model->device().info())),
             printable(model->target()));
}

} // namespace tilewright::command
