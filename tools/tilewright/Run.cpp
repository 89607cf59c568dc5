// tilewright run: one inference, from NumPy files to a NumPy archive. Whatever
// can be found wrong without the device is found before it is opened.

#include "tools/Console/Outputs.h"
#include "tools/tilewright/Arrays/Npz.h"
#include "tools/tilewright/Commands.h"
#include "tools/tilewright/Runner.h"
#include "tools/tilewright/Supervisor.h"

namespace tilewright::command {

void run(const RunOptions &options) {
  superviseDrivers(options.model.device);
  checkOutput(options.output, {options.model.package});
  const Package package = Package::open(options.model.package);
  package.requireWeights();
  const Feed feed = readInputs(package.table().programs, options.inputs);
  // The inputs' files are known by now.
  checkOutput(options.output);

  std::optional<Runner> runner;
  loadModel(package, options.model, [&](const auto &model) {
    runner.emplace(model, feed, Profiling::Off, options.seed).run();
  });

  AtomicFile file(options.output);
  file.write(arrays::encodeNpz(runner->outputPorts(), runner->outputs()));
  file.commit();
}

} // namespace tilewright::command
