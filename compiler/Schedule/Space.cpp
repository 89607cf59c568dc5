// Enumerates register tiles, and the single changes by which a search moves
// from one schedule to the next.

#include "compiler/Schedule/Space.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Schedule/Cost.h"
#include "compiler/Schedule/GpuCost.h"
#include "compiler/Schedule/Product.h"
#include "compiler/Schedule/Tiling.h"
#include "compiler/Schedule/Winograd.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <bit>
#include <set>

namespace mlir::tw {
namespace {

/// A window of up to this many steps may be unrolled whole.
constexpr int64_t smallWindow = 7;
constexpr int64_t shortRow = 128;
/// The steps of a slice that is first tried.
constexpr int64_t typicalSlice = 512;
/// The shapes of tile that a search starts from, beside the promising ones'.
constexpr size_t otherShapes = 4;

using Ranking = std::vector<std::pair<double, Schedule>>;

std::vector<Schedule> inOrder(Ranking ranked) {
  std::ranges::stable_sort(ranked, {}, &Ranking::value_type::first);
  auto schedules = llvm::make_second_range(ranked);
  return {schedules.begin(), schedules.end()};
}

template <typename Edit>
Schedule edited(Schedule schedule, Edit edit) {
  edit(schedule);
  return schedule;
}

/// `order` with its entry at `from` moved to `to`.
void move(SmallVector<int64_t> &order, size_t from, size_t to) {
  int64_t loop = order[from];
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, loop);
}

/// Whether waiting for the weights to come from memory would be a fair part of
/// the time: they are large, and each is used only some hundreds of times.
bool hasColdWeights(const Formula &formula, const Profile &profile) {
  return llvm::any_of(formula.inputs, [&](const FormulaInput &input) {
    int64_t uses = formula.flops() / 2 / input.elements;
    return input.isConstant && input.elements > profile.nearCacheBytes &&
           uses > 8 && uses < 1024;
  });
}

/// The parallel loops that a task should run whole and innermost, as it would
/// otherwise repeat an attention's scores or the statistics of a long row.
SmallVector<unsigned> loopsWithinRows(const Formula &formula) {
  if (const Term *attend = findAttention(formula))
    return columnLoops(*attend);
  auto reductions = termsUnder(formula.result, Term::Kind::Reduce);
  return llvm::filter_to_vector<12>(
      llvm::to_vector(llvm::seq(formula.parallelLoops)), [&](unsigned loop) {
        return llvm::any_of(reductions, [&](const Term *reduce) {
          return !reduce->dependsOn(loop) &&
                 formula.pointCount(reduce->loops) > shortRow &&
                 formula.extents[loop] <= formula.pointCount(reduce->loops) &&
                 !isContraction(*reduce);
        });
      });
}

/// Drops slicing and staging where they mean nothing, and evens out slices.
void tidyProduct(const Formula &formula, Schedule &schedule) {
  if (!schedule.slicesOrStages())
    return;
  std::optional<Product> product = matchProduct(formula, schedule.vectorLoop);
  bool mayStage = product && product->sum->bounds.empty();
  schedule.stageRows &= mayStage;
  schedule.stageVectors &= mayStage && !schedule.pack;
  if (!product || schedule.slice == 0) {
    schedule.slice = 0;
    return;
  }
  int64_t extent = formula.extents[schedule.outermostStep()];
  int64_t even = llvm::divideCeilSigned(
      extent, llvm::divideCeilSigned(extent, schedule.slice));
  even = int64_t(llvm::alignTo(even, schedule.tile[schedule.outermostStep()]));
  schedule.slice = even < extent ? even : 0;
}

/// A slice of the outermost reduction loop that holds about `steps` steps.
int64_t sliceOf(const Formula &formula, const Schedule &schedule,
                int64_t steps) {
  for (unsigned loop = formula.parallelLoops; loop < formula.loopCount();
       ++loop)
    if (loop != schedule.outermostStep())
      steps /= formula.extents[loop];
  return std::max<int64_t>(steps, 1);
}

/// `schedule` with tasks that each stage one panel of vectors, for all rows.
Schedule withStagedPanel(const Formula &formula, Schedule schedule,
                         const Product &product) {
  schedule.stageVectors = true;
  schedule.prefetch = true;
  schedule.slice = sliceOf(formula, schedule, 2 * typicalSlice);
  auto isOuter = [&](int64_t loop) {
    return loop < formula.parallelLoops && product.vectors->dependsOn(loop);
  };
  for (auto [loop, block] : llvm::enumerate(schedule.block))
    block = isOuter(loop) ? 1 : formula.extents[loop];
  std::ranges::stable_partition(schedule.order, isOuter);
  return schedule;
}

/// Whether the vectors that one register tile reads would fill the far cache.
bool hasOversizedPanel(const Formula &formula, const Schedule &schedule,
                       const Profile &profile) {
  std::optional<Product> product = matchProduct(formula, schedule.vectorLoop);
  return product && formula.pointCount(product->sum->loops) *
                            schedule.tile[schedule.vectorLoop] *
                            storageBytes(product->sum->type) >
                        0.7 * profile.farCacheBytes;
}

/// Unrolling of the reduction loops that is worth a look.
std::vector<Schedule> unrollings(const Formula &formula,
                                 const Schedule &rolled) {
  std::vector<Schedule> all(3, rolled);
  for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce)) {
    if (reduce->loops.empty())
      continue;
    unsigned innermost = reduce->loops.back();
    int64_t extent = formula.extents[innermost];
    all[1].tile[innermost] = extent <= smallWindow ? extent : 4;
    for (unsigned loop : reduce->loops)
      if (formula.extents[loop] <= smallWindow && extent <= smallWindow)
        all[2].tile[loop] = formula.extents[loop];
  }
  return all;
}

} // namespace

bool ScheduleSpace::contains(const Schedule &schedule) const {
  return schedule.group <= profile.maxGroupSize &&
         !findFlaw(formula, schedule) &&
         fitsDevice(formula, profile, schedule) &&
         (!schedule.groupTile.empty() || schedule.winograd != 0 ||
          hasBoundedCode(formula, schedule));
}

double ScheduleSpace::estimate(const Schedule &schedule) const {
  bool isForCpu =
      !schedule.isCooperative() && (profile.isCpu() || schedule.winograd != 0);
  if (isForCpu)
    return estimateCycles(formula, schedule, profile);
  return estimateGpuCycles(formula, schedule,
                           profile.isCpu() ? profile.keepingTo(Family::Gpu)
                                           : profile);
}

Schedule ScheduleSpace::tidied(Schedule schedule) const {
  for (auto [size, extent] : llvm::zip_equal(schedule.tile, formula.extents))
    size = std::clamp<int64_t>(size, 1, std::min(extent, maxTileSize));
  for (auto [loop, block] : llvm::enumerate(schedule.block)) {
    int64_t extent = formula.extents[loop];
    int64_t tiles = llvm::divideCeilSigned(extent, schedule.tile[loop]);
    if (int64_t(loop) != schedule.vectorLoop)
      schedule.tile[loop] = llvm::divideCeilSigned(extent, tiles);
    // Seams may add tiles, which a block of the whole loop should still hold.
    block =
        block >= tiles
            ? (tiles > 1 ? extent : 1)
            : llvm::divideCeilSigned(
                  tiles,
                  llvm::divideCeilSigned(tiles, std::max<int64_t>(block, 1)));
  }
  std::ranges::stable_partition(schedule.order, [&](int64_t loop) {
    return loop < formula.parallelLoops;
  });
  for (unsigned loop : schedule.nested(loopsWithinRows(formula))) {
    schedule.block[loop] = formula.extents[loop];
    move(schedule.order,
         llvm::find(schedule.order, loop) - schedule.order.begin(),
         formula.parallelLoops - 1);
  }
  schedule.pack =
      schedule.pack && !packableReads(formula, schedule.vectorLoop).empty();
  tidyProduct(formula, schedule);
  schedule.prefetch &= schedule.pack || schedule.slice != 0;
  schedule.peel = schedule.peel && llvm::any_of(termsUnder(formula.result),
                                                [](const Term *term) {
                                                  return !term->bounds.empty();
                                                });
  schedule.peel = schedule.peel && hasBoundedCode(formula, schedule);
  return schedule;
}

std::vector<Schedule> ScheduleSpace::registerTiles() const {
  Schedule base = Schedule::plain(formula);
  base.pack = true;
  base.peel = profile.isCpu();
  base.group = profile.isCpu()
                   ? 1
                   : std::min(profile.maxGroupSize,
                              std::max<int64_t>(profile.subgroupSize, 64));

  std::vector<Schedule> vectors{base};
  for (int64_t loop = Schedule::noLoop; loop < formula.parallelLoops; ++loop)
    for (int64_t count : {1, 2, 3, 4}) {
      Schedule schedule = base;
      schedule.vectorLoop = loop;
      schedule.vectorWidth = profile.vectorWidth;
      if (loop != Schedule::noLoop)
        schedule.tile[loop] = count * profile.vectorWidth;
      if (count == 1 ||
          (loop != Schedule::noLoop && (profile.isCpu() || count == 2) &&
           formula.extents[loop] > (count - 1) * profile.vectorWidth))
        vectors.push_back(schedule);
    }

  // Rows share loads only in a reduction.
  int64_t maxPoints =
      formula.loopCount() > formula.parallelLoops ? profile.registers : 1;
  const Term *attend = findAttention(formula);
  std::vector<Schedule> all;
  auto add = [&](const Schedule &tile) {
    size_t first = all.size();
    for (const Schedule &unrolled : unrollings(formula, tidied(tile)))
      if (std::find(all.begin() + first, all.end(), unrolled) == all.end())
        all.push_back(unrolled);
  };
  for (const Schedule &schedule : vectors) {
    add(schedule);
    int64_t count =
        schedule.vectorLoop == Schedule::noLoop
            ? 1
            : schedule.tile[schedule.vectorLoop] / schedule.vectorWidth;
    // The rows of a window share only its few weights, which is not worth a
    // GPU's registers.
    int64_t most = profile.isCpu() || matchProduct(formula, schedule.vectorLoop)
                       ? maxPoints
                       : std::min<int64_t>(maxPoints, 4);
    for (int64_t loop = 0; loop < formula.parallelLoops; ++loop) {
      int64_t extent = formula.extents[loop];
      for (int64_t rows = 2;
           loop != schedule.vectorLoop && rows * count <= most;
           rows += profile.isCpu() ? 1 : rows)
        if (llvm::divideCeil(extent, rows) < llvm::divideCeil(extent, rows - 1))
          add(edited(schedule, [&](Schedule &s) {
            s.tile[loop] = rows;
            if (attend && !attend->loops.empty())
              s.tile[attend->loops.back()] = rows;
          }));
    }
  }
  return all;
}

void ScheduleSpace::addNestingChanges(const Schedule &schedule,
                                      std::vector<Schedule> &out) const {
  auto add = [&](auto edit) { out.push_back(tidied(edited(schedule, edit))); };
  for (unsigned loop = 0; loop < formula.parallelLoops; ++loop) {
    int64_t tiles =
        llvm::divideCeilSigned(formula.extents[loop], schedule.tile[loop]);
    int64_t block = std::min(schedule.block[loop], tiles);
    for (int64_t size :
         {int64_t(1), block / 8, block / 2, block * 2, block * 8, tiles})
      add([&](Schedule &s) { s.block[loop] = size; });
    for (unsigned to = 0; to < formula.parallelLoops; ++to) {
      add([&](Schedule &s) { move(s.order, loop, to); });
      add([&](Schedule &s) { move(s.taskOrder, loop, to); });
    }
  }
}

void ScheduleSpace::addProductChanges(const Schedule &schedule,
                                      std::vector<Schedule> &out) const {
  if (!profile.isCpu() || !matchProduct(formula, schedule.vectorLoop))
    return;
  auto add = [&](auto edit) { out.push_back(tidied(edited(schedule, edit))); };
  for (int64_t slice : {int64_t(0), schedule.slice / 2, schedule.slice * 2,
                        sliceOf(formula, schedule, typicalSlice)})
    add([&](Schedule &s) { s.slice = slice; });
  for (bool Schedule::*choice : {&Schedule::stageVectors, &Schedule::stageRows})
    add([&](Schedule &s) { s.*choice = !(s.*choice); });
}

void ScheduleSpace::addTileChanges(const Schedule &schedule,
                                   std::vector<Schedule> &out) const {
  auto add = [&](auto edit) { out.push_back(tidied(edited(schedule, edit))); };
  for (auto [loop, size] : llvm::enumerate(schedule.tile)) {
    int64_t step =
        int64_t(loop) == schedule.vectorLoop ? schedule.vectorWidth : 1;
    SmallVector<int64_t> sizes{size * 2, size / 2 / step * step};
    if (loop < formula.parallelLoops)
      sizes.append({size + step, size + 2 * step, (size - 1) / step * step});
    else
      sizes.append({1, formula.extents[loop] <= smallWindow
                           ? formula.extents[loop]
                           : 4});
    for (int64_t other : sizes)
      add([&](Schedule &s) { s.tile[loop] = std::max(other, step); });
  }
  for (size_t from = formula.parallelLoops; from + 1 < formula.loopCount();
       ++from)
    add([&](Schedule &s) { move(s.order, from, formula.loopCount() - 1); });
  for (int64_t width : {schedule.vectorWidth / 2, schedule.vectorWidth * 2})
    if (isLegalVectorWidth(width))
      add([&](Schedule &s) { s.vectorWidth = width; });
  if (!profile.isCpu())
    for (int64_t group : {schedule.group / 2, schedule.group * 2})
      add([&](Schedule &s) { s.group = std::max<int64_t>(group, 1); });
  for (bool Schedule::*choice :
       {&Schedule::pack, &Schedule::peel, &Schedule::prefetch})
    add([&](Schedule &s) { s.*choice = !(s.*choice); });
}

std::vector<Schedule> ScheduleSpace::changes(const Schedule &schedule) const {
  std::vector<Schedule> changed;
  if (schedule.isCooperative()) {
    changed = cooperativeNeighbours(formula, profile, schedule);
  } else if (schedule.winograd != 0) {
    changed = winogradSchedules(formula, profile);
    changed.push_back(
        edited(schedule, [](Schedule &s) { s.prefetch = !s.prefetch; }));
  } else {
    addTileChanges(schedule, changed);
    addProductChanges(schedule, changed);
    addNestingChanges(schedule, changed);
  }
  return changed;
}

std::optional<Schedule> ScheduleSpace::fitted(Schedule schedule) const {
  if (!schedule.isCooperative() && schedule.winograd == 0)
    schedule = tidied(schedule);
  return contains(schedule) ? std::optional(schedule) : std::nullopt;
}

Schedule ScheduleSpace::renested(const Schedule &schedule) const {
  if (!profile.isCpu() || schedule.isCooperative() || schedule.winograd != 0)
    return schedule;
  Schedule nested = withBestNesting(schedule);
  return contains(nested) ? nested : schedule;
}

std::vector<Schedule>
ScheduleSpace::neighbours(const Schedule &schedule) const {
  std::vector<Schedule> result;
  for (const Schedule &other : changes(schedule))
    if (other != schedule && !llvm::is_contained(result, other) &&
        contains(other))
      result.push_back(other);
  return result;
}

/// Single changes cannot cross from one good nesting to another, so the descent
/// starts from the best of those with each loop outermost.
Schedule ScheduleSpace::withBestNesting(Schedule schedule) const {
  std::vector<Schedule> starts{schedule};
  for (unsigned loop = 0; loop < formula.parallelLoops; ++loop)
    starts.push_back(tidied(edited(schedule, [&](Schedule &s) {
      llvm::fill(s.block, 1);
      move(s.taskOrder, loop, 0);
      move(s.order, llvm::find(s.order, loop) - s.order.begin(), 0);
    })));
  if (schedule.slicesOrStages())
    starts.resize(1);
  schedule = std::ranges::min(starts, {},
                              [&](const Schedule &s) { return estimate(s); });
  for (double lowest = estimate(schedule);;) {
    std::vector<Schedule> changed;
    addNestingChanges(schedule, changed);
    if (schedule.slicesOrStages() ||
        hasOversizedPanel(formula, schedule, profile))
      addProductChanges(schedule, changed);
    llvm::erase(changed, schedule);
    double before = lowest;
    for (const Schedule &other : changed)
      if (double cycles = estimate(other); cycles < lowest && contains(other))
        std::tie(lowest, schedule) = std::pair(cycles, other);
    if (lowest > 0.998 * before)
      return schedule;
  }
}

std::vector<Schedule> ScheduleSpace::rankedTilesForCpu() const {
  Ranking ranked;
  // Tiles are first compared as if blocks had been found that suit the cache.
  Profile roomy = profile;
  roomy.farCacheBytes = std::numeric_limits<int32_t>::max();
  for (Schedule schedule : registerTiles()) {
    if (formula.parallelLoops > 1)
      schedule.block.back() = formula.extents[formula.parallelLoops - 1];
    schedule.prefetch = hasColdWeights(formula, profile);
    schedule = tidied(schedule);
    ranked.emplace_back(estimateCycles(formula, schedule, roomy), schedule);
    if (schedule.pack || schedule.vectorLoop + 1 != formula.parallelLoops)
      continue;
    if (auto product = matchProduct(formula, schedule.vectorLoop)) {
      schedule = tidied(withStagedPanel(formula, schedule, *product));
      ranked.emplace_back(estimateCycles(formula, schedule, roomy), schedule);
    }
  }
  return inOrder(std::move(ranked));
}

std::vector<Schedule> ScheduleSpace::promisingForCpu(size_t count) const {
  std::vector<Schedule> result;
  for (const Schedule &schedule : rankedTilesForCpu())
    if (result.size() < count && contains(schedule))
      result.push_back(withBestNesting(schedule));
  Ranking ranked;
  for (const Schedule &schedule : result)
    ranked.emplace_back(estimate(schedule), schedule);
  // Winograd takes at most a third of the places, in case the estimate errs.
  std::vector<Schedule> winograd = winogradSchedules(formula, profile);
  std::ranges::stable_sort(winograd, {},
                           [&](const Schedule &s) { return estimate(s); });
  for (const Schedule &schedule :
       ArrayRef(winograd).take_front((count + 2) / 3))
    ranked.emplace_back(estimate(schedule), schedule);
  std::ranges::copy_n(inOrder(std::move(ranked)).begin(), std::ssize(result),
                      result.begin());
  return result;
}

void ScheduleSpace::addOtherShapes(std::vector<Schedule> &schedules) const {
  std::set<size_t> shapes;
  for (const Schedule &schedule : schedules)
    shapes.insert(schedule.shape());
  size_t limit = shapes.size() + otherShapes;
  for (const Schedule &schedule : rankedTilesForCpu())
    if (shapes.size() < limit && !shapes.contains(schedule.shape()) &&
        contains(schedule)) {
      shapes.insert(schedule.shape());
      schedules.push_back(withBestNesting(schedule));
    }
}

/// A random walk from one of the listed shapes.
std::optional<Schedule>
ScheduleSpace::randomCooperative(std::mt19937_64 &generator) const {
  std::vector<Schedule> choices;
  if (generator() % 3 == 0)
    choices = cooperativeSchedules(formula, profile, Depth::Deep);
  if (choices.empty())
    choices = cooperativeSchedules(formula, profile, Depth::Usual);
  std::optional<Schedule> schedule;
  for (uint64_t steps = 1 + generator() % 12; steps > 0 && !choices.empty();) {
    std::swap(choices[generator() % choices.size()], choices.back());
    if (!contains(choices.back()) || choices.back() == schedule) {
      choices.pop_back();
      continue;
    }
    schedule = choices.back();
    choices = changes(*schedule);
    --steps;
  }
  return schedule;
}

Schedule ScheduleSpace::random(std::mt19937_64 &generator) const {
  if (!profile.isCpu() && generator() % 4 != 0)
    if (std::optional<Schedule> schedule = randomCooperative(generator))
      return *schedule;
  auto below = [&](int64_t limit) { return int64_t(generator() % limit); };
  if (auto winograd = winogradSchedules(formula, profile);
      !winograd.empty() && below(2) == 0)
    return winograd[below(std::ssize(winograd))];
  while (true) {
    Schedule schedule = Schedule::plain(formula);
    schedule.vectorLoop = below(formula.parallelLoops + 1) - 1;
    schedule.vectorWidth = int64_t(1) << below(5);
    for (auto [loop, size] : llvm::enumerate(schedule.tile)) {
      bool isVector = int64_t(loop) == schedule.vectorLoop;
      size = isVector ? 1 + below(3 * schedule.vectorWidth)
                      : 1 + below(2) * below(4);
    }
    for (int64_t &block : schedule.block)
      block = 1 + below(2) * below(8);
    llvm::shuffle(schedule.order.begin(), schedule.order.end(), generator);
    llvm::shuffle(schedule.taskOrder.begin(), schedule.taskOrder.end(),
                  generator);
    schedule.group = int64_t(1)
                     << below(std::bit_width(uint64_t(profile.maxGroupSize)));
    schedule.pack = below(3) > 0;
    schedule.peel = below(3) > 0;
    schedule.prefetch = below(2) > 0;
    schedule.slice = below(2) * (1 + below(12));
    schedule.stageVectors = below(2) > 0;
    schedule.stageRows = below(3) == 0;
    if (schedule = tidied(schedule); contains(schedule))
      return schedule;
  }
}

} // namespace mlir::tw
