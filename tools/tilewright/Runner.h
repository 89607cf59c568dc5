// What run and bench share: loading a model as the options say, and holding the
// host's side of its inputs and outputs.

#pragma once

#include "runtime/Base/AlignedBytes.h"
#include "runtime/Device/Crashes.h"
#include "runtime/Execution/Fallback.h"
#include "runtime/Execution/Session.h"
#include "tools/tilewright/Inputs.h"

namespace tilewright::command {

/// Prints a warning for whatever had to be passed over. `trial` is that of
/// LoadOptions.
std::shared_ptr<const Model>
loadModel(const Package &package, const ModelOptions &options,
          const decltype(LoadOptions::trial) &trial = {});

class Runner {
public:
  Runner(const std::shared_ptr<const Model> &model, const Feed &feed,
         Profiling profiling = Profiling::Off,
         std::optional<std::uint64_t> seed = {});

  /// Returns the wall time in seconds, copies included.
  double run();

  /// Those of the latest run, and their ports with the shapes that it gave.
  std::span<const std::span<std::byte>> outputs() const { return results; }
  std::vector<std::unique_ptr<format::PortT>> outputPorts() const;
  std::span<const StepWork> stepWork() const { return session.stepWork(); }

private:
  Suspect driver;
  Session session;
  std::vector<AlignedBytes> tensors;
  std::vector<std::span<const std::byte>> inputViews;
  std::vector<std::span<std::byte>> outputViews;
  /// The same, but that late outputs lie in `late`.
  std::vector<std::span<std::byte>> results;
  std::vector<std::vector<std::byte>> late;
};

} // namespace tilewright::command
