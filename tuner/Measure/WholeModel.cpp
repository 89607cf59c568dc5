// First each kernel is timed in its place, by the device's clock. Then the
// model is, by the wall clock, without the winners that lost there.

#include "tuner/Measure/WholeModel.h"

#include "runtime/Base/AlignedBytes.h"
#include "runtime/Base/Statistics.h"
#include "runtime/Base/Stopwatch.h"
#include "runtime/Check/Example.h"
#include "runtime/Execution/SelfCheck.h"
#include "runtime/Package/ElementType.h"

#include <list>

namespace tilewright::tuner {
namespace {

/// One program, on floats that are drawn at random and integers of zero.
class Performer {
public:
  Performer(const std::shared_ptr<const Model> &model, Profiling profiling,
            std::size_t number, double loopSeconds)
      : session(model, profiling, number) {
    prepareForExample(session, loopSeconds);
    const format::ProgramT &program = session.program();
    for (const format::OperandT &input : signatureOf(program).inputs) {
      format::DrawT draw;
      draw.lowest = isFloat(input.type) ? -1 : 0;
      const std::span<std::byte> bytes = allocate(byteSize(input));
      std::ranges::copy(drawArray(draw, input), bytes.begin());
      inputs.emplace_back(bytes);
    }
    for (const auto &port : program.outputs)
      outputs.push_back(allocate(isLate(program, *port) ? 0 : byteSize(*port)));
  }

  /// With profiling, adds to each kernel's seconds.
  void run(std::span<double> kernelSeconds) {
    session.run(inputs, outputs);
    for (std::size_t i = 0; i < session.stepWork().size(); ++i)
      kernelSeconds[session.program().steps[i]->kernel] +=
          session.stepWork()[i].seconds;
  }

private:
  std::span<std::byte> allocate(std::size_t bytes) {
    return memory.emplace_back(bytes, operandAlignment).bytes();
  }

  Session session;
  std::list<AlignedBytes> memory;
  std::vector<std::span<const std::byte>> inputs;
  std::vector<std::span<std::byte>> outputs;
};

struct Timing {
  double seconds = 0;
  std::vector<double> kernelSeconds;
};

/// The timings of two models, round by round.
using Rounds = std::vector<std::array<Timing, 2>>;

Rounds alternate(const std::array<std::shared_ptr<const Model>, 2> &models,
                 Profiling profiling, double effortSeconds) {
  std::array<std::list<Performer>, 2> sides;
  for (const std::size_t side : {0, 1})
    for (std::size_t p = 0; p < models[side]->programs().size(); ++p)
      sides[side].emplace_back(models[side], profiling, p, 10 * effortSeconds);
  const auto time = [&](std::size_t side) {
    Timing timing{0, std::vector<double>(models[side]->kernels().size())};
    const Stopwatch stopwatch;
    for (Performer &performer : sides[side])
      performer.run(timing.kernelSeconds);
    timing.seconds = stopwatch.seconds();
    return timing;
  };
  // These warm up.
  time(0);
  time(1);
  Rounds rounds;
  for (const Stopwatch spent;
       rounds.size() < leastModelRounds || spent.seconds() < effortSeconds;) {
    // Each run follows the other model's, or one would find its weights cached.
    auto &round = rounds.emplace_back();
    for (const std::size_t side : {0, 1})
      round[side] = time(side);
  }
  return rounds;
}

std::vector<double> collect(const Rounds &rounds, const auto &figure) {
  std::vector<double> figures;
  for (const auto &[before, after] : rounds)
    figures.push_back(figure(before, after));
  return figures;
}

std::vector<double> compareKernels(const Rounds &rounds) {
  std::vector<double> ratios(rounds.front().front().kernelSeconds.size());
  for (std::size_t k = 0; k < ratios.size(); ++k)
    ratios[k] =
        boundMedian(collect(rounds,
                            [&](const Timing &before, const Timing &after) {
                              return after.kernelSeconds[k] /
                                     std::max(before.kernelSeconds[k], 1e-12);
                            }),
                    -1);
  return ratios;
}

} // namespace

ModelMeasurement timeWholeModel(const std::shared_ptr<const Device> &device,
                                const Package &package, ProgramCache &programs,
                                double effortSeconds) {
  const format::PackageT &table = package.table();
  std::vector<std::size_t> targets(table.kernels.size());
  const auto variantOf = [&](std::size_t kernel, std::size_t target) {
    return table.targets.at(target)->choices[kernel]->variant.get();
  };
  const auto load = [&] {
    LoadedKernels loaded;
    for (std::size_t k = 0; k < targets.size(); ++k)
      loaded.kernels.push_back(
          {*table.kernels[k], programs.get(*variantOf(k, targets[k]))});
    return std::make_shared<const Model>(device, package, std::move(loaded));
  };
  std::array<std::shared_ptr<const Model>, 2> models{load()};
  std::ranges::fill(targets, 1);
  models[1] = load();

  ModelMeasurement result;
  result.kernelRatios =
      compareKernels(alternate(models, Profiling::On, effortSeconds / 2));
  for (std::size_t k = 0; k < targets.size(); ++k)
    if (result.kernelRatios[k] > 1 &&
        variantOf(k, 0)->checksum != variantOf(k, 1)->checksum) {
      targets[k] = 0;
      models[1].reset();
    }
  if (!models[1])
    models[1] = load();

  const Rounds rounds = alternate(models, Profiling::Off, effortSeconds / 2);
  const std::vector<double> ratios =
      collect(rounds, [](const Timing &before, const Timing &after) {
        return after.seconds / before.seconds;
      });
  result.standardSeconds =
      median(collect(rounds, [](const Timing &before, const Timing &) {
        return before.seconds;
      }));
  result.ratio = median(ratios);
  result.leastRatio = boundMedian(ratios, -1);
  return result;
}

} // namespace tilewright::tuner
