// Enumerates register tiles, and the single changes by which a search moves
// from one schedule to the next.

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"
#include "compiler/Strategies/Direct/Tiling.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <map>
#include <set>

namespace mlir::tw {
namespace {

/// A window of up to this many steps may be unrolled whole.
constexpr int64_t smallWindow = 7;

/// The steps of a slice that is first tried.
constexpr int64_t typicalSlice = 512;
/// The shapes of tile that a search starts from, beside the promising ones'.
constexpr size_t otherShapes = 4;

/// `order` with its entry at `from` moved to `to`.
void move(SmallVector<int64_t> &order, size_t from, size_t to) {
  int64_t loop = order[from];
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, loop);
}

/// How many outputs share each of its elements.
int64_t usesOf(const Formula &formula, const FormulaInput &weight) {
  int64_t uses = formula.outputSize();
  for (const Term *read : termsUnder(formula.result, Term::Kind::Read))
    if (&formula.inputs[read->input] == &weight) {
      int64_t own = formula.outputSize();
      for (unsigned loop : read->freeLoops)
        own /= loop < formula.parallelLoops ? formula.size(loop) : 1;
      uses = std::min(uses, own);
    }
  return uses;
}

/// As a product of a matrix and a vector does.
bool readsWeightsOnce(const Formula &formula) {
  return formula.loopCount() > formula.parallelLoops &&
         llvm::any_of(formula.inputs, [&](const FormulaInput &input) {
           return input.isConstant && usesOf(formula, input) == 1;
         });
}

/// Whether waiting for the weights to come from memory would be a fair part of
/// the time: they are large, and each is used at most some hundreds of times.
bool hasColdWeights(const Formula &formula, const Profile &profile) {
  return llvm::any_of(formula.inputs, [&](const FormulaInput &input) {
    return input.isConstant &&
           input.elements.fixed() * int64_t(storageBytes(input.elementType)) >
               profile.nearCacheBytes * (usesOf(formula, input) > 8 ? 4 : 1) &&
           usesOf(formula, input) < 1024;
  });
}

/// Whether a product's sums, its vectors and one scalar take every register.
/// LLVM then tends to load a second scalar early and spill a sum, which halves
/// the speed. It moves no load across a prefetch, and has not been seen to
/// spill with one in the loop.
bool fillsRegisters(const Formula &formula, const Direct &schedule,
                    const Profile &profile) {
  if (!matchProduct(formula, schedule.vectorLoop))
    return false;
  int64_t sums =
      llvm::product_of(
          ArrayRef(schedule.tile).take_front(formula.parallelLoops)) /
      profile.vectorWidth;
  return sums + schedule.tile[schedule.vectorLoop] / profile.vectorWidth + 1 ==
         profile.registers;
}

/// Whether to convert narrow weights once, not at each use. Where they are used
/// only a few times, reading half the bytes matters more, if the host's own
/// code converts them. A user who asks for narrow activations wants the memory
/// too.
bool shouldWiden(const Formula &formula, const Profile &profile) {
  constexpr int64_t fewUses = 8;
  bool isWorth = false;
  for (const FormulaInput &input : formula.inputs) {
    if (!input.elementType.isF16() && !input.elementType.isBF16())
      continue;
    // Scales are read too seldom for it to matter.
    if (!input.isConstant ||
        llvm::any_of(formula.inputs, [&](const FormulaInput &other) {
          return other.isConstant && other.elementType.isInteger() &&
                 other.elements.fixed() >= input.elements.fixed();
        }))
      return false;
    isWorth |= usesOf(formula, input) > fewUses || !profile.isHost() ||
               profile.vectorWidth < 8;
  }
  return isWorth;
}

/// Drops slicing and staging where they mean nothing, and evens out slices.
void tidyProduct(const Formula &formula, Direct &schedule) {
  if (!schedule.slicesOrStages())
    return;
  std::optional<Product> product = matchProduct(formula, schedule.vectorLoop);
  if (product && !formula.points(product->sum->loops).isFixed())
    product.reset();
  bool mayStage = product && product->sum->bounds.empty();
  schedule.stageRows &= mayStage;
  schedule.stageVectors &= mayStage && !schedule.packs;
  if (!product || schedule.slice == 0) {
    schedule.slice = 0;
    return;
  }
  int64_t extent = formula.size(schedule.outermostStep());
  int64_t even = llvm::divideCeilSigned(
      extent, llvm::divideCeilSigned(extent, schedule.slice));
  even = int64_t(llvm::alignTo(even, schedule.tile[schedule.outermostStep()]));
  schedule.slice = even < extent ? even : 0;
}

/// A slice of the outermost reduction loop that holds about `steps` steps.
int64_t sliceOf(const Formula &formula, const Direct &schedule, int64_t steps) {
  for (unsigned loop = formula.parallelLoops; loop < formula.loopCount();
       ++loop)
    if (loop != schedule.outermostStep())
      steps /= formula.size(loop);
  return std::max<int64_t>(steps, 1);
}

/// `schedule` with tasks that each stage one panel of vectors, for all rows.
Direct withStagedPanel(const Formula &formula, Direct schedule,
                       const Product &product) {
  schedule.stageVectors = true;
  schedule.prefetch = true;
  schedule.slice = sliceOf(formula, schedule, 2 * typicalSlice);
  auto isOuter = [&](int64_t loop) {
    return loop < formula.parallelLoops && product.vectors->dependsOn(loop);
  };
  for (auto [loop, block] : llvm::enumerate(schedule.block))
    block = isOuter(loop) ? 1 : formula.size(loop);
  std::ranges::stable_partition(schedule.order, isOuter);
  return schedule;
}

/// Whether the vectors that one register tile reads would fill the far cache.
bool hasOversizedPanel(const Formula &formula, const Direct &schedule,
                       const Profile &profile) {
  std::optional<Product> product = matchProduct(formula, schedule.vectorLoop);
  return product && formula.pointCount(product->sum->loops) *
                            schedule.tile[schedule.vectorLoop] *
                            storageBytes(product->sum->type) >
                        0.7 * profile.farCacheBytes;
}

/// Unrolling of the reduction loops that is worth a look.
std::vector<Direct> unrollings(const Formula &formula, const Direct &rolled) {
  std::vector<Direct> all(3, rolled);
  for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce)) {
    if (reduce->loops.empty())
      continue;
    unsigned innermost = reduce->loops.back();
    int64_t extent = formula.size(innermost);
    all[1].tile[innermost] = extent <= smallWindow ? extent : 4;
    for (unsigned loop : reduce->loops)
      if (formula.size(loop) <= smallWindow && extent <= smallWindow)
        all[2].tile[loop] = formula.size(loop);
  }
  return all;
}

Direct tidied(const ScheduleSpace &space, Direct schedule) {
  schedule.tidy(space);
  return schedule;
}

Schedules registerTiles(const ScheduleSpace &space) {
  const auto &[formula, profile] = space;
  Direct base(formula);
  base.packs = true;
  base.peel = profile.isCpu();
  base.group = profile.isCpu()
                   ? 1
                   : std::min(profile.maxGroupSize,
                              std::max<int64_t>(profile.subgroupSize, 64));

  // With no rows to share them, only more vectors keep a CPU's units busy.
  SmallVector<int64_t> counts{1, 2, 3, 4};
  if (profile.isCpu() && readsWeightsOnce(formula))
    counts.push_back(8);
  std::vector<Direct> vectors{base};
  for (int64_t loop = noLoop; loop < formula.parallelLoops; ++loop)
    for (int64_t count : counts) {
      Direct schedule = base;
      schedule.vectorLoop = loop;
      schedule.vectorWidth = profile.vectorWidth;
      if (loop != noLoop)
        schedule.tile[loop] = count * profile.vectorWidth;
      if (count == 1 ||
          (loop != noLoop && (profile.isCpu() || count == 2) &&
           formula.size(loop) > (count - 1) * profile.vectorWidth))
        vectors.push_back(schedule);
    }

  // Rows share loads only in a reduction.
  int64_t maxPoints =
      formula.loopCount() > formula.parallelLoops ? profile.registers : 1;
  const Term *attend = findAttention(formula);
  Schedules all;
  auto add = [&](const Direct &tile) {
    ptrdiff_t first = std::ssize(all);
    for (const Direct &unrolled : unrollings(formula, tidied(space, tile)))
      if (std::find(all.begin() + first, all.end(), unrolled) == all.end())
        all.emplace_back(unrolled);
  };
  for (const Direct &schedule : vectors) {
    add(schedule);
    int64_t count =
        schedule.vectorLoop == noLoop
            ? 1
            : schedule.tile[schedule.vectorLoop] / schedule.vectorWidth;
    // The rows of a window share only its few weights, which is not worth a
    // GPU's registers.
    int64_t most = profile.isCpu() || matchProduct(formula, schedule.vectorLoop)
                       ? maxPoints
                       : std::min<int64_t>(maxPoints, 4);
    for (int64_t loop = 0; loop < formula.parallelLoops; ++loop) {
      int64_t extent = formula.size(loop);
      for (int64_t rows = 2;
           loop != schedule.vectorLoop && rows * count <= most;
           rows += profile.isCpu() ? 1 : rows)
        if (llvm::divideCeil(extent, rows) <
            llvm::divideCeil(extent, rows - 1)) {
          Direct tile = schedule;
          tile.tile[loop] = rows;
          if (attend && !attend->loops.empty())
            tile.tile[attend->loops.back()] = rows;
          add(tile);
        }
    }
  }
  return all;
}

const Direct &directOf(const Schedule &schedule) {
  return static_cast<const Direct &>(*schedule);
}

/// Collects schedules that differ from one in a single choice.
struct Changes {
  void add(auto edit) { all.push_back(space.edited(schedule, edit)); }

  void addNestings() {
    for (unsigned loop = 0; loop < formula.parallelLoops; ++loop) {
      int64_t tiles =
          llvm::divideCeilSigned(formula.size(loop), schedule.tile[loop]);
      int64_t block = std::min(schedule.block[loop], tiles);
      for (int64_t size :
           {int64_t(1), block / 8, block / 2, block * 2, block * 8, tiles})
        add([&](Direct &s) { s.block[loop] = size; });
      for (unsigned to = 0; to < formula.parallelLoops; ++to) {
        add([&](Direct &s) { move(s.order, loop, to); });
        add([&](Direct &s) { move(s.taskOrder, loop, to); });
      }
    }
  }

  void addStagings() {
    if (!space.profile.isCpu() || !matchProduct(formula, schedule.vectorLoop))
      return;
    for (int64_t slice : {int64_t(0), schedule.slice / 2, schedule.slice * 2,
                          sliceOf(formula, schedule, typicalSlice)})
      add([&](Direct &s) { s.slice = slice; });
    for (bool Direct::*choice : {&Direct::stageVectors, &Direct::stageRows})
      add([&](Direct &s) { s.*choice = !(s.*choice); });
  }

  /// Besides the halves and doubles.
  void addTiles() {
    for (auto [loop, size] : llvm::enumerate(schedule.tile)) {
      int64_t step =
          int64_t(loop) == schedule.vectorLoop ? schedule.vectorWidth : 1;
      int64_t extent = formula.size(loop);
      for (int64_t other :
           loop < formula.parallelLoops
               ? Sizes{size + step, size + 2 * step, (size - 1) / step * step}
               : Sizes{1, extent <= smallWindow ? extent : 4})
        add([&](Direct &s) { s.tile[loop] = std::max(other, step); });
    }
    for (size_t from = formula.parallelLoops; from + 1 < formula.loopCount();
         ++from)
      add([&](Direct &s) { move(s.order, from, formula.loopCount() - 1); });
  }

  const ScheduleSpace &space;
  const Direct &schedule;
  Schedules all;
  const Formula &formula = space.formula;
};

/// Single changes cannot cross from one good nesting to another, so the descent
/// starts from the best of those with each loop outermost.
Schedule withBestNesting(const ScheduleSpace &space, const Direct &tile) {
  Changes starts{space, tile, {tile}};
  for (unsigned loop = 0;
       loop < space.formula.parallelLoops && !tile.slicesOrStages(); ++loop)
    starts.add([&](Direct &s) {
      llvm::fill(s.block, 1);
      move(s.taskOrder, loop, 0);
      move(s.order, llvm::find(s.order, loop) - s.order.begin(), 0);
    });
  auto estimate = std::bind_front(&ScheduleSpace::estimate, &space);
  Schedule best = std::ranges::min(starts.all, {}, estimate);
  for (double lowest = estimate(best);;) {
    Changes changed{space, directOf(best)};
    changed.addNestings();
    if (changed.schedule.slicesOrStages() ||
        hasOversizedPanel(space.formula, changed.schedule, space.profile))
      changed.addStagings();
    llvm::erase(changed.all, best);
    double before = lowest;
    for (const auto &other : changed.all)
      if (double cycles = estimate(other);
          cycles < lowest && space.contains(other))
        std::tie(lowest, best) = std::pair(cycles, other);
    if (lowest > 0.998 * before)
      return best;
  }
}

/// By their estimates, before blocks and orders are chosen.
std::multimap<double, Direct> rankTilesForCpu(const ScheduleSpace &space) {
  const auto &[formula, profile] = space;
  std::multimap<double, Direct> ranked;
  // Tiles are first compared as if blocks had been found that suit the cache.
  Profile roomy = profile;
  roomy.farCacheBytes = std::numeric_limits<int32_t>::max();
  for (const auto &tile : registerTiles(space)) {
    Direct schedule = directOf(tile);
    if (formula.parallelLoops > 1)
      schedule.block.back() = formula.size(formula.parallelLoops - 1);
    schedule.prefetch = hasColdWeights(formula, profile) ||
                        fillsRegisters(formula, schedule, profile);
    schedule.widens = shouldWiden(formula, profile);
    schedule.tidy(space);
    ranked.emplace(schedule.estimate(formula, roomy), schedule);
    if (schedule.packs || schedule.vectorLoop + 1 != formula.parallelLoops)
      continue;
    if (auto product = matchProduct(formula, schedule.vectorLoop)) {
      schedule = tidied(space, withStagedPanel(formula, schedule, *product));
      ranked.emplace(schedule.estimate(formula, roomy), schedule);
    }
  }
  return ranked;
}

} // namespace

void Direct::tidy(const ScheduleSpace &space) {
  const Formula &formula = space.formula;
  if (tile.size() != formula.loopCount())
    *this = Direct(formula);
  for (auto [size, extent] : llvm::zip_equal(tile, formula.sizes()))
    size = std::clamp<int64_t>(size, 1, std::min(extent, maxTileSize));
  for (auto [loop, size] : llvm::enumerate(block)) {
    int64_t extent = formula.size(loop);
    int64_t tiles = llvm::divideCeilSigned(extent, tile[loop]);
    if (int64_t(loop) != vectorLoop)
      tile[loop] = llvm::divideCeilSigned(extent, tiles);
    int64_t blocks = llvm::divideCeilSigned(tiles, std::max<int64_t>(size, 1));
    // Seams may add tiles, which a block of the whole loop should still hold.
    size = blocks == 1 && tiles > 1 ? extent
                                    : llvm::divideCeilSigned(tiles, blocks);
  }
  std::ranges::stable_partition(
      order, [&](int64_t loop) { return loop < formula.parallelLoops; });
  for (unsigned loop : nested(loopsWithinRows(formula))) {
    block[loop] = formula.size(loop);
    move(order, llvm::find(order, loop) - order.begin(),
         formula.parallelLoops - 1);
  }
  packs = packs && !packableReads(formula, vectorLoop).empty();
  widens = widens && packs && !packableWidenings(formula, vectorLoop).empty();
  tidyProduct(formula, *this);
  prefetch &= packs || slice != 0;
  peel = peel &&
         llvm::any_of(termsUnder(formula.result),
                      [](const Term *term) { return !term->bounds.empty(); }) &&
         hasBoundedCode(formula, *this);
}

Schedules Direct::candidates(const ScheduleSpace &space, size_t count) const {
  Schedules all;
  if (space.profile.isCpu()) {
    for (const auto &[cycles, schedule] : rankTilesForCpu(space))
      if (all.size() < count && space.contains(schedule))
        all.push_back(withBestNesting(space, schedule));
    return all;
  }
  for (const auto &schedule : registerTiles(space)) {
    all.push_back(schedule);
    // Neighbouring work-items may also lie along any other loop.
    for (int64_t loop = 0; loop + 1 < space.formula.parallelLoops; ++loop) {
      Direct turned = directOf(schedule);
      llvm::erase(turned.taskOrder, loop);
      turned.taskOrder.push_back(loop);
      all.emplace_back(turned);
    }
  }
  return all;
}

/// On a CPU, the best tile of each of a few more shapes.
Schedules Direct::openings(const ScheduleSpace &space,
                           const Schedules &promising) const {
  Schedules all = Strategy::openings(space, promising);
  if (!space.profile.isCpu())
    return all;
  std::set<size_t> shapes;
  for (const auto &schedule : promising)
    shapes.insert(schedule->shape());
  for (const auto &[cycles, schedule] : rankTilesForCpu(space))
    if (all.size() < otherShapes && !shapes.contains(schedule.shape()) &&
        space.contains(schedule)) {
      shapes.insert(schedule.shape());
      all.push_back(withBestNesting(space, schedule));
    }
  return all;
}

Schedules Direct::changes(const ScheduleSpace &space) const {
  Changes changed{space, *this, Strategy::changes(space)};
  changed.addTiles();
  changed.addStagings();
  changed.addNestings();
  return std::move(changed.all);
}

/// At the width that it has, it stops widening.
Schedules Direct::withPanels(const ScheduleSpace &space, int64_t width) const {
  if (vectorLoop == noLoop || !space.profile.isCpu())
    return {};
  Direct other = *this;
  other.tile[vectorLoop] = width;
  other.widens = widens && width != tile[vectorLoop];
  other.tidy(space);
  return space.contains(other) ? Schedules{withBestNesting(space, other)}
                               : Schedules();
}

/// A block of a whole loop stays one.
Schedules Direct::adapted(const ScheduleSpace &space,
                          const Formula &madeFor) const {
  Direct cut = *this;
  for (auto [size, before, after] :
       llvm::zip(cut.block, madeFor.sizes(), space.formula.sizes()))
    if (size == before)
      size = after;
  cut.tidy(space);
  Schedules all = cut.Strategy::adapted(space, madeFor);
  if (!all.empty() && space.profile.isCpu())
    if (auto renested = withBestNesting(space, cut); space.contains(renested))
      all.push_back(renested);
  return all;
}

} // namespace mlir::tw
