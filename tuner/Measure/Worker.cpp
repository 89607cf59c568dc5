// The tuner's side of the conversation with a worker. Whatever goes wrong with
// the process becomes an outcome, and the next request starts another.

#include "tuner/Measure/Worker.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Stopwatch.h"
#include "runtime/Package/ElementType.h"
#include "runtime/System/Paths.h"
#include "tuner/Measure/Builders.h"
#include "tuner/Measure/Shares.h"

#include <fmt/core.h>

#include <thread>

namespace tilewright::tuner {
namespace {

constexpr std::chrono::seconds openTimeout{120};
/// How long a device may take to come back after a hang or a crash.
constexpr double resetSeconds = 20;
constexpr std::chrono::milliseconds resetPause{500};
constexpr std::chrono::seconds buildTimeoutPerKernel{60};
constexpr std::chrono::seconds prebuildTimeoutPerBatch{20};
/// Each builder needs a kernel's operands, and a larger kernel's trials are
/// mostly running.
constexpr std::uint64_t maxBuilderBytes = std::uint64_t{128} << 20;

DeviceInfo toDeviceInfo(const message::OpenedT &opened) {
  return {.address = opened.address,
          .identity = *opened.identity,
          .kind = opened.kind,
          .family = opened.family,
          .vectorWidth = opened.vector_width,
          .subgroupSize = opened.subgroup_size,
          .maxGroupSize = opened.max_group_size,
          .localMemoryBytes = opened.local_memory_bytes,
          .maxAllocationBytes = opened.max_allocation_bytes,
          .maxBindingBytes = opened.max_binding_bytes,
          .maxBindings = opened.max_bindings,
          .cacheBytes = opened.cache_bytes,
          .features = opened.features,
          .sharesHostMemory = opened.shares_host_memory};
}

DeviceInfo openDeviceIn(ChildProcess &process, const std::string &selector,
                        const WorkerOptions &options) {
  const auto failure = [](const std::string &reason) {
    return Error(Fault::Device, "the driver failed to open the device (" +
                                    reason + "); check its installation");
  };
  message::OpenT request;
  request.selector = selector;
  request.formats = options.formats;
  request.folder = process.folder().string();
  try {
    process.channel().setDeadline(openTimeout);
    process.channel().send(request);
    const auto reply = process.channel().receive<message::OpenedT>();
    if (!reply.identity)
      throw Error(Fault::Device, reply.error);
    return toDeviceInfo(reply);
  } catch (const DeadlinePassed &error) {
    throw failure(error.what());
  } catch (const ChannelBroken &) {
    throw failure(process.postMortem());
  }
}

/// A driver's cache has a folder for each program.
bool hasSubfolder(const std::filesystem::path &folder) {
  std::error_code ignored;
  return std::ranges::any_of(
      std::filesystem::directory_iterator(folder, ignored),
      [&](const auto &entry) { return entry.is_directory(ignored); });
}

bool suitsBuilders(const Batch &batch) {
  std::uint64_t bytes = 0;
  for (const auto &operand : batch.kernel->operands)
    bytes += byteSize(*operand);
  return bytes <= maxBuilderBytes;
}

/// Deals `batch` out into `programs` parts. Only OpenCL C can share one.
void addParts(message::PrebuildT &request, const Batch &batch,
              std::size_t programs) {
  const auto isText = [](const format::VariantT &variant) {
    return variant.format == format::CodeFormat::OpenCLC;
  };
  if (!std::ranges::all_of(batch.variants, isText))
    programs = batch.variants.size();
  std::vector<std::size_t> lengths(batch.variants.size());
  std::ranges::transform(batch.variants, lengths.begin(),
                         [](const auto &v) { return v.code.size(); });
  for (const auto &share : shareEvenly(lengths, programs)) {
    message::BatchT &part =
        *request.batches.emplace_back(std::make_unique<message::BatchT>());
    part.kernel = std::make_unique<format::KernelT>(*batch.kernel);
    for (const std::size_t i : share)
      part.variants.push_back(
          std::make_unique<format::VariantT>(batch.variants[i]));
  }
}

} // namespace

struct Worker::State {
  void start(const std::string &selector) {
    builders.reset();
    auto started = std::make_unique<ChildProcess>(options.program);
    started->channel().setWatcher(watcher);
    DeviceInfo opened = openDeviceIn(*started, selector, options);
    if (device.address.empty())
      device = std::move(opened);
    else if (opened.identity != device.identity)
      throw Error(Fault::Device, device.identity.name +
                                     " disappeared during tuning; check its "
                                     "driver, then tune again to resume");
    process = std::move(started);
    problemSent = false;
  }

  void restart() {
    for (const Stopwatch waiting;;) {
      try {
        return start(device.address);
      } catch (const Error &) {
        if (waiting.seconds() > resetSeconds)
          throw;
      }
      if (watcher)
        watcher();
      std::this_thread::sleep_for(resetPause);
    }
  }

  /// A running process, which the caller gives back if it is still sound.
  std::unique_ptr<ChildProcess> take() {
    if (!process)
      restart();
    process->channel().setWatcher(watcher);
    return std::move(process);
  }

  /// Any failure is in the reply's `error`, and costs the process.
  template <typename Reply>
  Reply ask(const message::RequestT &request, WeightBytes frames,
            std::chrono::duration<double> timeout) {
    std::unique_ptr<ChildProcess> asked = take();
    Reply reply;
    try {
      asked->channel().setDeadline(timeout);
      asked->channel().send(request);
      for (const std::span<const std::byte> frame : frames)
        asked->channel().sendFrame(frame);
      reply = asked->channel().receive<Reply>();
    } catch (const DeadlinePassed &error) {
      reply.error = error.what();
    } catch (const ChannelBroken &) {
      reply.error = asked->postMortem();
    }
    if (reply.error.empty())
      process = std::move(asked);
    return reply;
  }

  /// Sends the problem unless the process has it. Returns any error.
  std::string pose(const Channel &channel) {
    if (problemSent)
      return "";
    message::RequestT request;
    message::PoseT &posed =
        *(request.pose = std::make_unique<message::PoseT>());
    posed.kernel = std::make_unique<format::KernelT>(problem->kernel);
    posed.model_weight_bytes = problem->modelWeightBytes;
    posed.outliers = problem->outliers;
    if (problem->example) {
      posed.example = std::make_unique<format::ExampleT>(*problem->example);
      posed.standard = std::make_unique<format::VariantT>(problem->standard);
    }
    channel.send(request);
    for (const std::vector<std::byte> &operand : problem->operands)
      channel.sendFrame(operand);
    std::string error = channel.receive<message::BuiltT>().error;
    problemSent = error.empty();
    return error;
  }

  Measurement exchange(Channel &channel, message::MeasureT measure) {
    if (std::string error = pose(channel); !error.empty())
      return {Outcome::RunFailed, std::move(error)};
    message::RequestT request;
    request.measure = std::make_unique<message::MeasureT>(std::move(measure));
    channel.send(request);
    const auto reply = channel.receive<message::MeasuredT>();
    return {static_cast<Outcome>(reply.outcome), reply.detail, reply.seconds,
            reply.rival_seconds, reply.ratio};
  }

  WorkerOptions options;
  std::function<void()> watcher;
  DeviceInfo device;
  std::shared_ptr<const Problem> problem;
  /// Null between a failure and the next measurement.
  std::unique_ptr<ChildProcess> process;
  bool problemSent = false;
  bool keepsBuilds = false;
  /// They build into the folder of `process`.
  std::optional<Builders> builders;
};

Worker::Worker(const std::string &selector, WorkerOptions options)
    : state(std::make_unique<State>()) {
  if (options.program.empty())
    options.program = programFolder() / programFile("tilewright-worker");
  state->options = std::move(options);
  state->start(selector);
}

Worker::~Worker() = default;

const DeviceInfo &Worker::device() const { return state->device; }

void Worker::setWatcher(std::function<void()> watcher) {
  state->watcher = std::move(watcher);
}

void Worker::watch() const {
  if (state->watcher)
    state->watcher();
}

std::size_t Worker::buildsAtOnce() const {
  return state->keepsBuilds || buildsInThreads(device()) ? Builders::count()
                                                         : 1;
}

void Worker::prebuild(std::span<const Batch> batches) {
  const std::size_t width =
      buildsInThreads(device()) || std::ranges::all_of(batches, suitsBuilders)
          ? buildsAtOnce()
          : 1;
  message::RequestT request;
  request.prebuild = std::make_unique<message::PrebuildT>();
  message::PrebuildT &work = *request.prebuild;
  std::size_t variants = 0;
  for (const Batch &batch : batches) {
    addParts(work, batch, std::max<std::size_t>(width / batches.size(), 1));
    variants += batch.variants.size();
  }
  const bool isParallel = width > 1 && work.batches.size() > 1;
  // A GPU's code is built ahead even alone, while another tuner has the device.
  const bool isSaving = isParallel || variants > work.batches.size();
  if (variants == 0 || !(isSaving || device().kind == format::DeviceKind::Gpu))
    return;
  std::unique_ptr<ChildProcess> process = state->take();
  if (isParallel && !buildsInThreads(device())) {
    if (!state->builders)
      state->builders.emplace(state->options.program, device().address,
                              process->folder());
    state->builders->build(work, state->watcher);
  }
  if (process->attempt(prebuildTimeoutPerBatch * work.batches.size(),
                       [&](const Channel &channel) {
                         channel.send(request);
                         channel.receive<message::BuiltT>();
                       }))
    state->process = std::move(process);
}

format::DeviceBinaryT
Worker::buildBinary(std::span<const format::KernelT *const> kernels,
                    std::span<const format::VariantT *const> variants) {
  message::RequestT request;
  request.build = std::make_unique<message::BuildT>();
  for (const format::KernelT *kernel : kernels)
    request.build->kernels.push_back(
        std::make_unique<format::KernelT>(*kernel));
  for (const format::VariantT *variant : variants)
    request.build->variants.push_back(
        std::make_unique<format::VariantT>(*variant));
  const auto reply = state->ask<message::BuiltT>(
      request, {}, buildTimeoutPerKernel * kernels.size());
  if (!reply.binary)
    throw Error(
        Fault::Device,
        fmt::format("{} gave no binary ({}); leave out --device-binaries",
                    device().identity.name, reply.error));
  return std::move(*reply.binary);
}

ModelMeasurement Worker::measureModel(format::PackageT package,
                                      WeightBytes weights,
                                      double effortSeconds) {
  const auto timeout =
      prebuildTimeoutPerBatch *
      (static_cast<double>(package.kernels.size()) + effortSeconds);
  message::RequestT request;
  request.model = std::make_unique<message::MeasureModelT>();
  request.model->package =
      std::make_unique<format::PackageT>(std::move(package));
  request.model->effort_seconds = effortSeconds;
  state->problemSent = false;
  auto reply = state->ask<message::ModelMeasuredT>(request, weights, timeout);
  if (!reply.error.empty())
    throw Error(Fault::Device, reply.error);
  return {std::move(reply.kernel_ratios), reply.standard_seconds, reply.ratio,
          reply.least_ratio};
}

void Worker::setProblem(std::shared_ptr<const Problem> problem) {
  if (!problem || (!problem->example &&
                   problem->operands.size() != problem->kernel.operands.size()))
    throw std::invalid_argument("a problem needs the bytes of each operand");
  if (problem != state->problem)
    state->problemSent = false;
  state->problem = std::move(problem);
}

void Worker::sendProblem() {
  std::unique_ptr<ChildProcess> process = state->take();
  if (process->attempt(TimingOptions().timeout,
                       [&](const Channel &channel) { state->pose(channel); }))
    state->process = std::move(process);
}

Measurement Worker::measure(const format::VariantT &candidate,
                            const format::VariantT &rival,
                            const TimingOptions &options) {
  if (!state->problem)
    throw std::logic_error("a measurement needs a problem");
  std::unique_ptr<ChildProcess> process = state->take();
  process->channel().setDeadline(options.timeout);

  message::MeasureT request;
  request.candidate = std::make_unique<format::VariantT>(candidate);
  request.rival = std::make_unique<format::VariantT>(rival);
  request.effort_seconds = options.effort.count();
  request.aim = static_cast<std::uint8_t>(options.aim);
  Measurement result;
  try {
    result = state->exchange(process->channel(), std::move(request));
  } catch (const DeadlinePassed &) {
    result = {Outcome::Timeout,
              fmt::format("no result after {:.3g} s", options.timeout.count())};
  } catch (const ChannelBroken &) {
    result = {Outcome::Crashed, process->postMortem()};
  }
  state->keepsBuilds = state->keepsBuilds || hasSubfolder(process->folder());
  // Code that ran and went wrong may have damaged the driver or any memory, and
  // a later candidate would take the blame.
  if (result.outcome == Outcome::Ok || result.outcome == Outcome::BuildFailed)
    state->process = std::move(process);
  return result;
}

} // namespace tilewright::tuner
