// The knobs, their likely settings, and what those cost.

#include "compiler/Strategies/Winograd/Winograd.h"

#include "compiler/Schedule/CpuCost.h"

namespace mlir::tw {
namespace {

/// For one vector at one point of a patch.
constexpr double transformCycles = 5;
/// More would only make the driver's compiler slow.
constexpr int64_t maxUnrolledVectors = 512;

/// The legal settings whose register tiles nearly fill the registers.
Schedules list(const ScheduleSpace &space) {
  const auto &[formula, profile] = space;
  Schedules all;
  std::optional<Convolution> conv = matchConvolution(formula);
  if (!conv || !profile.isCpu())
    return all;
  Winograd s;
  s.vectorWidth = profile.vectorWidth;
  s.unroll = std::min<int64_t>(4, formula.size(conv->channel));
  auto addBlocks = [&] {
    int64_t panels = formula.size(conv->feature) / s.tile[1];
    for (int64_t tiles : {1, 2, 3, 4, 5, 6, 8, 10})
      for (int64_t parts = 1; parts <= std::min(panels, profile.computeUnits);
           parts *= 2) {
        s.block = {tiles, panels / parts};
        s.prefetch = tiles > 1;
        if (!s.findFlaw(formula))
          all.emplace_back(s);
      }
  };
  for (int64_t side : {2, 4})
    for (int64_t vectors : {1, 2, 3, 4}) {
      int64_t most = std::min((profile.registers - 1) / vectors - 1,
                              formula.size(conv->spatial[1]));
      for (int64_t rows = most; rows >= std::max<int64_t>(most - 2, 1);
           --rows) {
        s.side = side;
        s.tile = {rows, vectors * profile.vectorWidth};
        addBlocks();
      }
    }
  return all;
}

} // namespace

Schedule makeWinograd() { return Winograd(); }

Knobs Winograd::knobs() {
  return {
      Knob{"side", &side, Knob::PowerOfTwo}.within(1, 4).weighing(0.1),
      Knob{"vector_width", &vectorWidth, Knob::PowerOfTwo}.within(1, 16),
      Knob{"tile", &tile, Knob::Size}.within(1, maxTileSize),
      Knob{"block", &block, Knob::Size}.weighing(0.025).outer(),
      Knob{"unroll", &unroll, Knob::Size}.within(1, 16).weighing(0.02),
      Knob{"prefetch", &prefetch}.weighing(0.008).outer(),
  };
}

WinogradTasks::WinogradTasks(const Formula &formula, const Winograd &schedule)
    : WinogradPlan(formula, schedule.side, schedule.tile[1]),
      rows(schedule.tile[0]), taskPatches(rows * schedule.block[0]),
      taskPanels(schedule.block[1]), patchBlocks(patches.ceilDiv(taskPatches)),
      panelBlocks(features / columns / taskPanels) {}

Flaw Winograd::findFlaw(const Formula &formula) const {
  if (Flaw flaw = findWinogradFlaw(formula, side))
    return flaw;
  if (tile.size() != 2 || block.size() != 2 || block[0] > maxTileSize ||
      tile[0] * tile[1] * unroll > maxUnrolledVectors * vectorWidth)
    return "expected a small tile and block of patches and features";
  WinogradTasks plan(formula, *this);
  if (plan.columns % vectorWidth != 0 || plan.channels % vectorWidth != 0 ||
      plan.features % (plan.columns * plan.taskPanels) != 0)
    return "expected whole vectors, tiles and blocks of channels for Winograd";
  if (plan.points() * plan.taskPatches * (plan.channels + plan.columns) >
      maxPrivateBytes / int64_t(sizeof(float)))
    return "expected a task's transformed inputs to fit in private memory";
  return std::nullopt;
}

/// It takes at most a third of the places, in case the estimate errs.
Schedules Winograd::candidates(const ScheduleSpace &space, size_t count) const {
  return space.best(list(space), (count + 2) / 3);
}

Schedules Winograd::changes(const ScheduleSpace &space) const {
  Schedules all = list(space);
  llvm::append_range(all, Strategy::changes(space));
  return all;
}

double Winograd::estimate(const Formula &formula,
                          const Profile &profile) const {
  using namespace cpu;
  WinogradTasks plan(formula, *this);
  double vectors = double(plan.columns) / vectorWidth;
  double split = std::max(1.0, double(vectorWidth) / profile.vectorWidth);
  double step = split * stepCycles(plan.rows * vectors,
                                   loadWeight * (plan.rows + vectors), 1);
  // The sums that do not fit in registers are loaded and stored at each step.
  step +=
      2 *
      std::max((plan.rows + 1) * vectors * split + 1 - profile.registers, 0.0);
  double tileCycles =
      plan.channels * step + plan.rows * vectors + 3 * loopEntryCycles;
  double planes = double(plan.points()) * plan.taskPanels;
  double products = planes * plan.taskPatches / plan.rows * tileCycles;
  double transforms =
      transformCycles * split * plan.points() * plan.taskPatches *
      (double(plan.channels) / vectorWidth + plan.taskPanels * vectors);

  // Every task reads its weights anew, and they are too many to stay in any
  // near cache. Each panel also reads all the task's transformed inputs.
  double weightBytes = sizeof(float) * planes * plan.channels * plan.columns;
  double inputBytes =
      sizeof(float) * plan.points() * plan.taskPatches * plan.channels;
  double spilt =
      std::clamp(1.5 * inputBytes / profile.farCacheBytes - 0.5, 0.0, 1.0);
  double cached = (weightBytes + spilt * inputBytes * plan.taskPanels) /
                  sharedCacheBandwidth;
  double patchBlocks = std::max<int64_t>(plan.patchBlocks.typical(), 1);
  double tasks = patchBlocks * plan.panelBlocks;
  double rounds = std::ceil(tasks / profile.computeUnits);
  double cold = weightBytes / memoryBandwidth / std::min(rounds, patchBlocks);
  double task = std::hypot(products, cached + cold) + transforms;
  return task * (rounds + 0.1);
}

} // namespace mlir::tw
