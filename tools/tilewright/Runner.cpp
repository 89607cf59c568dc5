// Finds the database and the device that the options mean, and runs a session
// on host tensors.

#include "tools/tilewright/Runner.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Stopwatch.h"
#include "runtime/Database/DatabaseReader.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Package/Variant.h"
#include "runtime/System/Paths.h"
#include "tools/Console/ProgramMain.h"

#include <algorithm>

namespace fs = std::filesystem;

namespace tilewright::command {
namespace {

fs::path chooseDatabase(const std::string &option) {
  if (option == "none")
    return {};
  if (option.empty())
    return defaultDatabasePath();
  if (isMissing(option))
    report("warning",
           option + ": no such tuning database; using the package's kernels");
  return option;
}

} // namespace

std::shared_ptr<const Model>
loadModel(const Package &package, const ModelOptions &options,
          const decltype(LoadOptions::trial) &trial) {
  const std::string selector = selectorOrDefault(options.device);
  const fs::path database = chooseDatabase(options.database);

  auto model =
      tilewright::loadModel(package, {.selector = selector,
                                      .database = database,
                                      .checks = !options.skipsCheck,
                                      .fallsBack = !options.forbidsFallback,
                                      .trial = trial});
  for (const std::string &warning : model->warnings())
    report("warning", warning);
  return model;
}

Runner::Runner(const std::shared_ptr<const Model> &model, const Feed &feed,
               Profiling profiling, std::optional<std::uint64_t> seed)
    : driver(model->device().info()), session(model, profiling, feed.program) {
  session.setShapes(feed.shapes);
  if (seed)
    session.setSeed(*seed);
  const auto allocate = [&](std::size_t size) {
    return tensors.emplace_back(size, operandAlignment).bytes();
  };
  for (const std::vector<std::byte> &input : feed.tensors) {
    const std::span<std::byte> copy = allocate(input.size());
    std::ranges::copy(input, copy.begin());
    inputViews.emplace_back(copy);
  }
  for (const auto &port : session.program().outputs)
    outputViews.push_back(allocate(session.shaped().isLate(outputViews.size())
                                       ? 0
                                       : session.shaped().bytesOf(*port)));
  results = outputViews;
  late.resize(results.size());
}

std::vector<std::unique_ptr<format::PortT>> Runner::outputPorts() const {
  std::vector<std::unique_ptr<format::PortT>> ports;
  for (const auto &port : session.program().outputs)
    ports.push_back(
        std::make_unique<format::PortT>(session.shaped().fix(*port)));
  return ports;
}

double Runner::run() {
  const CrashWatch watch(driver);
  const Stopwatch stopwatch;
  session.run(inputViews, outputViews);
  for (std::size_t i = 0; i < late.size(); ++i)
    if (session.shaped().isLate(i)) {
      late[i].resize(session.shaped().bytesOf(*session.program().outputs[i]));
      session.readOutput(i, results[i] = late[i]);
    }
  return stopwatch.seconds();
}

} // namespace tilewright::command
