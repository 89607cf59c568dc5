// Opens the device, then builds, checks and times one candidate for each
// request.

#include "tuner/Measure/Server.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Parallel.h"
#include "runtime/Check/Example.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Device/Quirks.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"
#include "runtime/Package/Verifier.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Subprocess.h"
#include "tuner/Measure/Binaries.h"
#include "tuner/Measure/Messages_generated.h"
#include "tuner/Measure/ProgramCache.h"
#include "tuner/Measure/Testbed.h"
#include "tuner/Measure/WholeModel.h"

#include <algorithm>

#include <cstdlib>
#include <thread>

namespace tilewright::tuner {
namespace {

void prepareProcess(const message::OpenT &open) {
  expectCrashes();
  const bool isBuilder = !open.builds_into.empty();
  divertDriverCaches(isBuilder ? open.builds_into : open.folder);
  // Pinned, two builders could compile on one core.
  if (isBuilder)
    forbidPinning();
}

message::OpenedT describe(const DeviceInfo &info) {
  message::OpenedT opened;
  opened.address = info.address;
  opened.identity = std::make_unique<format::DeviceIdentityT>(info.identity);
  opened.kind = info.kind;
  opened.vector_width = info.vectorWidth;
  opened.max_group_size = info.maxGroupSize;
  opened.local_memory_bytes = info.localMemoryBytes;
  opened.max_allocation_bytes = info.maxAllocationBytes;
  opened.cache_bytes = info.cacheBytes;
  opened.features = info.features;
  opened.shares_host_memory = info.sharesHostMemory;
  opened.family = info.family;
  opened.subgroup_size = info.subgroupSize;
  opened.max_binding_bytes = info.maxBindingBytes;
  opened.max_bindings = info.maxBindings;
  return opened;
}

message::MeasuredT describe(const Measurement &measurement) {
  message::MeasuredT measured;
  measured.outcome = static_cast<std::uint8_t>(measurement.outcome);
  measured.detail = measurement.detail;
  measured.seconds = measurement.seconds;
  measured.rival_seconds = measurement.rivalSeconds;
  measured.ratio = measurement.ratio;
  return measured;
}

/// Outputs are zeros until the testbed has adopted some.
void drawOperands(Problem &problem, const format::ExampleT &example) {
  problem.example = example;
  auto draw = example.inputs.begin();
  for (const auto &operand : problem.kernel.operands)
    problem.operands.push_back(isWritten(*operand)
                                   ? std::vector<std::byte>(byteSize(*operand))
                                   : drawArray(**draw++, *operand));
}

class Server {
public:
  explicit Server(const Channel &channel) : channel(&channel) {}

  void run(const message::OpenT &open) {
    const auto takesCode = [&](const DeviceInfo &info) {
      return std::ranges::any_of(open.formats,
                                 std::bind_front(&DeviceInfo::accepts, &info));
    };
    try {
      device = findDevice(open.selector, takesCode).open();
    } catch (const Error &error) {
      message::OpenedT refusal;
      refusal.error = error.what();
      channel->send(refusal);
      return;
    }
    channel->send(describe(device->info()));
    programs.emplace(*device);
    while (!open.builds_into.empty())
      channel->send(rehearse(channel->receive<message::PrebuildT>()));
    while (true) {
      const auto request = channel->receive<message::RequestT>();
      if (request.build)
        channel->send(answer(*request.build));
      else if (request.pose)
        channel->send(answer(*request.pose));
      else if (request.prebuild)
        channel->send(answer(*request.prebuild));
      else if (request.model)
        channel->send(answer(*request.model));
      else
        channel->send(describe(answer(*request.measure)));
    }
  }

private:
  message::BuiltT answer(const message::BuildT &request) const {
    message::BuiltT reply;
    try {
      reply.binary = std::make_unique<format::DeviceBinaryT>(
          makeBinary(*device, request.kernels, request.variants));
    } catch (const Error &error) {
      reply.error = error.what();
    }
    return reply;
  }

  message::BuiltT answer(const message::PrebuildT &request) {
    const auto buildBatch = [&](std::size_t number) {
      programs->buildTogether(request.batches[number]->variants);
    };
    if (buildsInThreads(device->info()))
      forEachInParallel(request.batches.size(), buildBatch);
    else
      for (std::size_t number = 0; number < request.batches.size(); ++number)
        buildBatch(number);
    return {};
  }

  message::ModelMeasuredT answer(const message::MeasureModelT &request) {
    testbed.reset();
    cold.reset();
    std::vector<std::vector<std::byte>> weights(
        request.package->weights.size());
    std::ranges::generate(weights, [&] { return channel->receiveFrame(); });
    message::ModelMeasuredT reply;
    try {
      const Package package("the model", *request.package,
                            {weights.begin(), weights.end()});
      const ModelMeasurement found =
          timeWholeModel(device, package, *programs, request.effort_seconds);
      reply.kernel_ratios = found.kernelRatios;
      reply.standard_seconds = found.standardSeconds;
      reply.ratio = found.ratio;
      reply.least_ratio = found.leastRatio;
    } catch (const Error &error) {
      reply.error = error.fault() == Fault::Cancelled
                        ? "a loop did not end on random inputs"
                        : error.what();
    }
    return reply;
  }

  /// A builder's answer. It keeps nothing in memory.
  message::BuiltT rehearse(const message::PrebuildT &request) const {
    for (const auto &batch : request.batches) {
      ProgramCache built(*device);
      if (!built.buildTogether(batch->variants))
        continue;
      for (const auto &variant : batch->variants)
        try {
          runOnce(*device, *batch->kernel, built.get(*variant));
        } catch (const Error &) {
          continue;
        }
    }
    return {};
  }

  Measurement answer(const message::MeasureT &request) {
    try {
      if (const format::VariantT *standard = testbed->standard())
        if (std::string fault = testbed->adopt(build(*standard));
            !fault.empty())
          return {Outcome::WrongResult, std::move(fault)};
      std::optional<BuiltVariant> candidate;
      try {
        candidate = build(*request.candidate);
      } catch (const Error &error) {
        return {Outcome::BuildFailed, error.what()};
      }
      return testbed->measure(*candidate, build(*request.rival),
                              request.effort_seconds,
                              static_cast<Aim>(request.aim));
    } catch (const Error &error) {
      return {Outcome::RunFailed, error.what()};
    }
  }

  message::BuiltT answer(const message::PoseT &request) {
    testbed.reset();
    Problem problem{
        *request.kernel, {}, request.model_weight_bytes, request.outliers};
    if (request.example) {
      drawOperands(problem, *request.example);
      problem.standard = *request.standard;
    }
    while (problem.operands.size() < problem.kernel.operands.size())
      problem.operands.push_back(channel->receiveFrame());
    message::BuiltT reply;
    try {
      if (!cold || coldFor != request.model_weight_bytes)
        cold.emplace(*device, coldFor = request.model_weight_bytes);
      testbed.emplace(*device, *cold, std::move(problem));
    } catch (const Error &error) {
      reply.error = error.what();
    }
    return reply;
  }

  BuiltVariant build(const format::VariantT &variant) {
    verifyVariant(variant, testbed->kernel());
    if (const std::string obstacle = findObstacle(variant, device->info());
        !obstacle.empty())
      throw Error(Fault::Device, obstacle);
    return programs->get(variant);
  }

  const Channel *channel;
  std::shared_ptr<const Device> device;
  std::optional<ProgramCache> programs;
  std::optional<ColdMemory> cold;
  /// The size of the weights that it stands for.
  std::uint64_t coldFor = 0;
  std::optional<Testbed> testbed;
};

} // namespace

void serve(const Channel &channel) {
  const auto open = channel.receive<message::OpenT>();
  prepareProcess(open);
  // The driver gets a thread of its own, so that this one can still end the
  // process while a kernel hangs.
  std::thread([&] {
    try {
      Server(channel).run(open);
    } catch (const ChannelBroken &) {
      return;
    }
  }).detach();

  // A parent kills its worker, so a hang-up means that the parent has died.
  channel.awaitHangUp();
  removeFolder(open.folder);
  removeFolder(open.builds_into);
  std::_Exit(EXIT_SUCCESS);
}

} // namespace tilewright::tuner
