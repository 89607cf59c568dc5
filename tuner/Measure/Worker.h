// Device work on behalf of the compiler and the search. A process that links
// LLVM must never open a driver, and a candidate may hang or crash one, so all
// of it happens in a child process that can be killed.

#pragma once

#include "runtime/Device/DeviceInfo.h"
#include "tuner/Measure/Outcome.h"

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace tilewright::tuner {

/// A kernel with the data to check and time its variants on.
struct Problem {
  format::KernelT kernel;
  /// The bytes of each operand. An output's are the reference's result.
  std::vector<std::vector<std::byte>> operands;
  /// The size of all the model's weights. Timing cycles through as much
  /// memory, so that constants are as cold as in a run of the model.
  std::uint64_t modelWeightBytes = 0;
  /// How many elements may be far off, because a rounding error can carry a
  /// value over a step, as in quantising.
  std::uint64_t outliers = 0;
  /// In place of `operands` and `outliers`. A sample could miss a wrong
  /// element, so it judges only `standard`, whose whole output then judges the
  /// others.
  std::optional<format::ExampleT> example;
  format::VariantT standard;
};

struct Measurement {
  Outcome outcome = Outcome::Ok;
  /// Why the outcome is not Ok: a build log, or the first wrong element.
  std::string detail;
  /// The typical time of one run of the candidate, and of the rival that it
  /// alternated with.
  double seconds = 0;
  double rivalSeconds = 0;
  /// The median, over the rounds, of the candidate's time over the rival's.
  double ratio = 0;
};

/// Each ratio is of the time with the winners to that with the standards.
struct ModelMeasurement {
  /// Of each kernel in its places in the model, the least that the rounds make
  /// likely. It is 0 for one that never ran.
  std::vector<double> kernelRatios;
  double standardSeconds = 0;
  /// Of the whole model, with only those winners whose own ratio is at most 1.
  double ratio = 0;
  /// The least that the rounds make likely.
  double leastRatio = 0;
};

/// A model is timed twice over, each time in at least so many rounds of two
/// runs.
inline constexpr std::size_t leastModelRounds = 7;

using WeightBytes = std::span<const std::span<const std::byte>>;

enum class Aim : std::uint8_t {
  /// To learn by how much the two differ.
  Ratio,
  /// To learn which is the faster. The wider the gap, the sooner timing ends.
  Verdict
};

struct TimingOptions {
  /// About how long to keep alternating. Timing ends sooner when the candidate
  /// is plainly the slower.
  std::chrono::duration<double> effort{0.05};
  Aim aim = Aim::Ratio;
  /// After this long the worker is killed, and the outcome is Timeout.
  std::chrono::duration<double> timeout{60};
};

/// Variants of one kernel.
struct Batch {
  const format::KernelT *kernel = nullptr;
  std::vector<format::VariantT> variants;
};

struct WorkerOptions {
  /// By default, the tilewright-worker that lies beside the running program.
  std::filesystem::path program;
  /// Among several devices, one that takes one of these is preferred.
  std::vector<format::CodeFormat> formats;
};

/// Whether a worker builds several programs at once by itself. OpenCL's
/// compilers tend to take one at a time.
inline bool buildsInThreads(const DeviceInfo &device) {
  return device.identity.api == "vulkan";
}

class Worker {
public:
  /// Starts a process on the device that `selector` names as --device does;
  /// empty means the default. Throws an Error if there is no such device.
  explicit Worker(const std::string &selector, WorkerOptions options = {});
  ~Worker();
  Worker(const Worker &) = delete;
  Worker &operator=(const Worker &) = delete;

  const DeviceInfo &device() const;

  /// Calls `watcher` ten times a second while a call waits. If it throws, the
  /// process is killed, and the exception is passed on.
  void setWatcher(std::function<void()> watcher);
  /// Calls it now, for a caller that has long work of its own.
  void watch() const;

  /// How many programs prebuild() builds at once. Under OpenCL it is 1 until
  /// the driver has shown that it keeps what it builds on disk.
  std::size_t buildsAtOnce() const;
  /// Builds variants that are soon to be measured, several in one program and
  /// several programs at once, where that saves time. A failure is ignored, as
  /// each is then built alone.
  void prebuild(std::span<const Batch> batches);

  /// Builds the variants of `kernels` as one module, and runs each once, as
  /// some drivers finish compiling only then. Throws an Error if that fails.
  format::DeviceBinaryT
  buildBinary(std::span<const format::KernelT *const> kernels,
              std::span<const format::VariantT *const> variants);

  /// Sets what later calls measure. It is sent again after a restart.
  void setProblem(std::shared_ptr<const Problem> problem);
  /// Sends it ahead of those calls, which are left to report a failure.
  void sendProblem();

  /// Builds `candidate` and checks its result; if that is right, times it in
  /// alternation with `rival`, a variant that has passed before or is the
  /// candidate itself. A hang or a crash is an outcome, not an exception, and
  /// the next call starts a new process.
  Measurement measure(const format::VariantT &candidate,
                      const format::VariantT &rival,
                      const TimingOptions &options);

  /// Times all of a package's programs, in alternation between its two targets:
  /// the standards, and the winners. Throws an Error that says why if it
  /// cannot.
  ModelMeasurement measureModel(format::PackageT package, WeightBytes weights,
                                double effortSeconds);

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace tilewright::tuner
