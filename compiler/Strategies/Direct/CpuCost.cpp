// The time on a CPU has three parts: issuing the instructions of each register
// tile, moving data between cache levels, and sharing tasks among compute
// units.

#include "compiler/Schedule/CpuCost.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"
#include "compiler/Strategies/Direct/CacheTraffic.h"
#include "compiler/Strategies/Direct/Staging.h"
#include "compiler/Strategies/Direct/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>
#include <numeric>

namespace mlir::tw {
namespace {

using namespace cpu;

/// A product's scalars cost more than its vectors: each row has an address of
/// its own, and a stream for the prefetchers to follow.
constexpr double rowLoadWeight = 1.6;
constexpr double tripCycles = 1.3;
/// The combines in a loop's body that would halve its speed.
constexpr double decodedCombines = 8000;
/// A tile that ends in more instructions gains nothing, and a compiler's time
/// grows with their square.
constexpr double longestEpilogue = 1500;
constexpr double transcendentalWeight = 16;
constexpr double spillCycles = 4;
/// A compiler loads ahead within the steps that are unrolled.
constexpr double lookAheadRegisters = 2;
constexpr double taskCycles = 40;
/// For handing work to other cores, and getting back what they wrote.
constexpr double sharingCycles = 2000;
/// Addresses this far apart share a set of the near cache. Of its ways, the
/// other operands need some.
constexpr int64_t cacheSetPeriod = 4096;
constexpr double spareWays = 6;
constexpr double farCacheBandwidth = 32;
/// Nothing has prefetched the start of a run of consecutive addresses. The wait
/// is as long as fetching this many more bytes takes.
constexpr double runStartBytes = 256;
/// For vectors that a reduction reads a page or so apart.
constexpr double stridedPanelWeight = 1.12;
constexpr double stagingBandwidth = 8;
/// What one unit may count on of the cache that all share, and the bytes in a
/// cycle of its share of memory.
constexpr int64_t sharedCacheBytes = 16 << 20;
constexpr double memoryBandwidth = 4;

double issueWeight(const Term &term) {
  if (term.kind != Term::Kind::Compute)
    return 0;
  if (isa<DotOp>(term.op))
    return 1;
  // Unrolling makes a constant of it, or else it is worked out in scalars.
  if (termsUnder(&term, Term::Kind::Read).empty() && term.type.isInteger(32) &&
      isa<arith::IndexCastOp, arith::MulIOp>(term.op))
    return 0;
  if (!isa<arith::ArithDialect>(term.op->getDialect()))
    return transcendentalWeight;
  return isa<arith::DivFOp>(term.op) ? 8 : 1;
}

class Estimator {
public:
  Estimator(const Formula &formula, const Direct &schedule,
            const Profile &profile)
      : formula(formula), schedule(schedule), profile(profile),
        attend(findAttention(formula)),
        parallel(llvm::to_vector(llvm::seq(formula.parallelLoops))),
        tiles(formula.loopCount(), 1), pieces(tiles), elements(tiles) {
    for (unsigned loop : parallel) {
      int64_t extent = formula.size(loop);
      int64_t size = schedule.tile[loop];
      tiles[loop] = llvm::divideCeil(extent, size);
      elements[loop] = extent / tiles[loop];
      int64_t whole = extent / size;
      pieces[loop] = (whole * schedule.pieces(loop, size).size() +
                      schedule.pieces(loop, extent % size).size()) /
                     tiles[loop];
      tasks *= blocks(loop);
    }
    auto packed = schedule.packs ? packableReads(formula, schedule.vectorLoop)
                                 : SmallVector<const Term *>();
    for (const StagePlan &plan : planStages(formula, schedule)) {
      staged.push_back(plan.factor);
      llvm::append_range(packed, termsUnder(plan.factor, Term::Kind::Read));
    }
    if (schedule.slice != 0)
      slices = llvm::divideCeil(formula.size(schedule.outermostStep()),
                                schedule.slice);
    if (attend) {
      llvm::append_range(packed, stagedReads(formula, schedule, *attend));
      for (unsigned key : attend->loops)
        pieces[key] = key == attend->loops.back() ? schedule.tile[key] : 1;
    }
    for (const Term *read : termsUnder(formula.result, Term::Kind::Read))
      arrays.emplace_back(read, ArrayUse{read->index, read->freeLoops,
                                         double(storageBytes(read->type)),
                                         llvm::is_contained(packed, read),
                                         !read->lookups.empty()});
    arrays.emplace_back(nullptr,
                        ArrayUse{formula.outputIndex(), parallel,
                                 double(storageBytes(formula.result->type))});
  }

  double total() const {
    double issue = epilogueCycles() + blockingCycles();
    for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce))
      issue += reductionCycles(*reduce) * evaluations(*reduce);
    if (attend)
      issue += attentionCycles();
    CacheTraffic traffic = cacheTraffic();
    double far = traffic.into(profile.nearCacheBytes, 0) / farCacheBandwidth;
    // A product has enough arithmetic to hide the starts of runs.
    double startBytes =
        matchProduct(formula, schedule.vectorLoop) ? 0 : runStartBytes;
    double shared =
        traffic.into(profile.farCacheBytes, startBytes) / sharedCacheBandwidth;
    // Every schedule reads its operands from memory once.
    double again = (traffic.into(sharedCacheBytes, 0) -
                    traffic.into(std::numeric_limits<int32_t>::max(), 0)) /
                   memoryBandwidth;
    double work = std::hypot(issue, far) + shared + again + tasks * taskCycles;
    // Tasks differ in cost and units in speed, so the last ones leave some
    // idle.
    double rounds = std::ceil(tasks / profile.computeUnits) + 0.25;
    // A run may have few rows. A task that spans several panels then needs each
    // before most of it has been prefetched.
    bool waits = !isFixed(formula.extents) && schedule.prefetch &&
                 schedule.packs && schedule.slice == 0 &&
                 schedule.block[schedule.vectorLoop] > 1;
    return work / tasks * rounds * (waits ? 1.05 : 1) +
           (tasks > 1 ? sharingCycles : 0);
  }

private:
  double blocks(unsigned loop) const {
    return std::ceil(tiles[loop] / schedule.block[loop]);
  }

  static double product(const Spans &spans, ArrayRef<unsigned> loops) {
    double result = 1;
    for (unsigned loop : loops)
      result *= spans[loop];
    return result;
  }

  const ArrayUse &arrayOf(const Term *read) const {
    return llvm::find_if(arrays,
                         [&](const auto &entry) { return entry.first == read; })
        ->second;
  }

  /// Load or store instructions for one tile, with vectors along `lanes`.
  double accesses(const ArrayUse &array, Spans spans, unsigned lanes) const {
    double vectors = 1;
    if (llvm::is_contained(array.loops, lanes))
      vectors = std::exchange(spans[lanes], 1);
    if (array.isScattered(lanes))
      vectors *= 1.5 * schedule.vectorWidth;
    return vectors * array.footprint(spans, 1);
  }

  /// A vector wider than the hardware's takes several instructions.
  double split() const {
    return std::max(1.0, double(schedule.vectorWidth) / profile.vectorWidth);
  }

  /// The arithmetic and the loads of `root` for one tile, short of reductions.
  std::pair<double, double> instructions(const Term *root, const Spans &spans,
                                         unsigned lanes) const {
    double arithmetic = 0;
    double loads = 0;
    SmallVector<const Term *> pending{root};
    llvm::SmallPtrSet<const Term *, 16> seen;
    while (!pending.empty()) {
      const Term *term = pending.pop_back_val();
      if (term->kind == Term::Kind::Reduce ||
          term->kind == Term::Kind::Attend || !seen.insert(term).second)
        continue;
      llvm::append_range(pending, term->operands);
      arithmetic += issueWeight(*term) * product(spans, term->freeLoops);
      if (term->kind == Term::Kind::Read)
        loads += accesses(arrayOf(term), spans, lanes);
      else if (term->kind == Term::Kind::Guard)
        arithmetic +=
            testCycles(*term, lanes) * product(spans, term->freeLoops);
    }
    return {arithmetic * split(), loads * split()};
  }

  /// For testing a term's bounds at one point of a tile.
  double testCycles(const Term &term, unsigned lanes) const {
    double cycles = 0;
    for (const Bound &bound : term.bounds)
      for (unsigned loop : parallel) {
        if (!bound.index.uses(loop) || schedule.tile[loop] == 1)
          continue;
        double share = schedule.peel && bound.index.stride(loop) ? 0 : 1;
        if (loop == lanes)
          cycles +=
              4 * schedule.vectorWidth * std::max(share, 0.5 / tiles[loop]);
        else
          cycles += 4 * share;
      }
    return cycles;
  }

  double epilogueCycles() const {
    auto [arithmetic, loads] =
        instructions(formula.result, pieces, schedule.vectorLoop);
    double stores = accesses(arrays.back().second, pieces, schedule.vectorLoop);
    double length =
        std::max((arithmetic + loads + stores) / longestEpilogue, 1.0);
    return product(tiles, parallel) * length * length *
           (std::max(
                {arithmetic / issuesPerCycle, loads / issuesPerCycle, stores}) +
            2);
  }

  /// For staging factors, and for setting sums aside between slices.
  double blockingCycles() const {
    double cycles = (slices - 1) * product(tiles, parallel) *
                    (2 * product(pieces, parallel) + 2 * loopEntryCycles);
    for (const Term *factor : staged) {
      double copied = formula.pointCount(factor->freeLoops);
      for (unsigned loop : parallel)
        copied *= factor->dependsOn(loop) ? 1 : blocks(loop);
      unsigned lanes = factor->dependsOn(schedule.vectorLoop)
                           ? schedule.vectorLoop
                           : schedule.order.back();
      cycles += copied * storageBytes(factor->type) / stagingBandwidth;
      for (const Term *read : termsUnder(factor, Term::Kind::Read))
        cycles += read->index.stride(lanes) == 1 ? 0 : copied;
    }
    return cycles;
  }

  /// Whether each step of `reduce` reads its vectors far from the last step's.
  bool readsStridedPanel(const Term &reduce) const {
    if (reduce.loops.empty() || !isContraction(reduce) ||
        schedule.vectorLoop == noLoop)
      return false;
    unsigned step = schedule.nested(reduce.loops).back();
    return llvm::any_of(
        termsUnder(reduce.operands[1], Term::Kind::Read),
        [&](const Term *read) {
          const ArrayUse &array = arrayOf(read);
          double bytes = array.elementBytes * read->index.typicalStride(step);
          return !array.isPacked && read->dependsOn(schedule.vectorLoop) &&
                 read->index.typicalStride(step) >
                     schedule.tile[schedule.vectorLoop] &&
                 bytes * formula.size(step) > 4 * profile.nearCacheBytes;
        });
  }

  /// For one tile, and all the steps of `reduce`.
  double reductionCycles(const Term &reduce) const {
    SmallVector<unsigned> loops = schedule.nested(reduce.loops);
    bool within = schedule.vectorisesWithin(formula, reduce);
    unsigned lanes = within ? loops.back() : schedule.vectorLoop;
    Spans spans = pieces;
    double iterations = 1;
    double entries = 0;
    for (unsigned loop : loops) {
      double steps = double(formula.size(loop)) /
                     (loop == lanes ? schedule.vectorWidth : 1);
      spans[loop] = std::min<double>(schedule.tile[loop], steps);
      entries += spans[loop] < steps ? iterations : 0;
      iterations *= steps / spans[loop];
    }
    double unrolled = product(spans, loops);
    double accumulators =
        product(pieces, reduce.freeLoops) * (within ? spans[lanes] : 1);
    double combines = product(pieces, reduce.freeLoops) * unrolled;

    auto [arithmetic, loads] = instructions(reduce.operands[1], spans, lanes);
    arithmetic += combines * ((isContraction(reduce) ? 0 : split()) +
                              testCycles(reduce, lanes));
    if (isContraction(reduce) && reduce.dependsOn(lanes))
      for (const Term *factor : reduce.operands[1]->operands)
        if (!factor->dependsOn(lanes))
          loads +=
              (rowLoadWeight - 1) * instructions(factor, spans, lanes).second;
    loads *= loadWeight * conflicts(reduce);
    double cycles = stepCycles(arithmetic, loads, combines / accumulators);
    cycles +=
        spillCycles * spills(reduce, within ? spans[lanes] : 1) * unrolled;
    // Unrolling saves the loop's own instructions until the body outgrows the
    // core's buffer of decoded ones.
    cycles = cycles * (1 + combines / decodedCombines) + tripCycles;
    if (readsStridedPanel(reduce))
      cycles *= stridedPanelWeight;
    double finish = within ? accumulators + product(pieces, reduce.freeLoops) *
                                                schedule.vectorWidth
                           : 0;
    return iterations * cycles + entries * loopEntryCycles + finish;
  }

  /// For all tiles: the softmax, and the products of its weights and the
  /// values.
  double attentionCycles() const {
    const Term *score = attend->operands[0];
    Spans spans = pieces;
    for (unsigned key : attend->loops)
      spans[key] = 1;
    double rows = product(spans, score->freeLoops) * split();
    double sums = product(spans, attend->freeLoops) * split();
    auto [scoring, scoreLoads] =
        instructions(score, spans, schedule.vectorLoop);
    double softmax =
        (scoring + scoreLoads + rows * transcendentalWeight) / issuesPerCycle;
    double loads =
        rows +
        instructions(attend->operands[1], spans, schedule.vectorLoop).second;
    double widest = rows;
    for (unsigned column : columnLoops(*attend))
      widest *= schedule.pieces(column, schedule.tile[column]).size();
    double products =
        stepCycles(sums, loadWeight * loads, 1) +
        spillCycles * std::max(widest + rows + 1 - profile.registers, 0.0);
    return product(tiles, parallel) * formula.pointCount(attend->loops) *
           (products + softmax / product(tiles, columnLoops(*attend)));
  }

  /// How much slower loads are because a tile's rows evict each other.
  double conflicts(const Term &reduce) const {
    double worst = 0;
    for (const Term *read : termsUnder(reduce.operands[1], Term::Kind::Read)) {
      const ArrayUse &array = arrayOf(read);
      double rivals = 1;
      for (unsigned loop : parallel) {
        int64_t bytes =
            array.index.typicalStride(loop) * int64_t(array.elementBytes);
        if (bytes != 0 && !array.isPacked)
          rivals *=
              std::max(1.0, elements[loop] * std::gcd(bytes, cacheSetPeriod) /
                                cacheSetPeriod);
      }
      worst = std::max(worst, rivals);
    }
    return 1 + 0.4 * std::max(worst - spareWays, 0.0);
  }

  /// The values of the largest tile that do not fit in registers.
  double spills(const Term &reduce, double copies) const {
    Spans widest(formula.loopCount(), 1);
    for (unsigned loop : parallel)
      widest[loop] = schedule
                         .pieces(loop, loop == schedule.vectorLoop
                                           ? schedule.tile[loop]
                                           : int64_t(std::ceil(elements[loop])))
                         .size();
    if (attend && !attend->loops.empty())
      widest[attend->loops.back()] = pieces[attend->loops.back()];
    double shared = 1;
    if (isContraction(reduce)) {
      ArrayRef<const Term *> factors = reduce.operands[1]->operands;
      shared = std::min(product(widest, factors[0]->freeLoops),
                        product(widest, factors[1]->freeLoops));
    }
    // What one step of an unrolled window loads, a later step uses again.
    Spans unrolled = widest;
    for (unsigned loop : reduce.loops)
      unrolled[loop] = schedule.tile[loop];
    for (const Term *read : termsUnder(reduce.operands[1], Term::Kind::Read)) {
      const ArrayUse &array = arrayOf(read);
      double loads = accesses(array, unrolled, schedule.vectorLoop);
      shared += product(widest, array.loops) *
                std::clamp(2 * (1 - loads / product(unrolled, array.loops)),
                           0.0, 1.0);
    }
    double needed =
        (product(widest, reduce.freeLoops) * copies + shared) * split() + 1;
    // The sums of a reduction around this one, of which a few may wait in
    // memory.
    if (!attend && !reduce.freeLoops.empty() &&
        reduce.freeLoops.back() >= formula.parallelLoops)
      needed += 0.8 * product(widest, reduce.freeLoops) * split();
    if (isContraction(reduce) && product(unrolled, reduce.loops) > 1)
      needed += lookAheadRegisters;
    return std::max(needed - profile.registers, 0.0);
  }

  /// A reduction is computed outside the innermost loops that it does not vary
  /// along, but once in every task.
  double evaluations(const Term &reduce) const {
    double count = product(tiles, parallel);
    for (unsigned loop : llvm::reverse(schedule.nested(parallel))) {
      if (reduce.dependsOn(loop))
        break;
      count *= blocks(loop) / tiles[loop];
    }
    for (unsigned loop : reduce.freeLoops)
      if (loop >= formula.parallelLoops)
        count *= formula.size(loop) / pieces[loop];
    return count;
  }

  /// The loops around a register tile with their trips, innermost first. A
  /// compute unit takes consecutive tasks, so they nest like further loops.
  SmallVector<std::pair<unsigned, double>> outerLoops() const {
    SmallVector<std::pair<unsigned, double>> nest;
    for (unsigned loop : llvm::reverse(schedule.nested(parallel)))
      nest.emplace_back(loop, tiles[loop] / blocks(loop));
    nest.emplace_back(schedule.outermostStep(), slices);
    double share = std::max(tasks / profile.computeUnits, 1.0);
    for (int64_t loop : llvm::reverse(schedule.taskOrder)) {
      nest.emplace_back(loop, std::min(blocks(loop), share));
      share /= nest.back().second;
    }
    llvm::erase_if(nest, [](const auto &level) { return level.second <= 1; });
    return nest;
  }

  CacheTraffic cacheTraffic() const {
    Spans spans = elements;
    for (unsigned loop = formula.parallelLoops; loop < formula.loopCount();
         ++loop)
      spans[loop] =
          formula.size(loop) / (loop == schedule.outermostStep() ? slices : 1);
    auto nest = outerLoops();
    double runs = product(tiles, parallel) * slices;
    // The statistics of a column of memory are read once for all its tiles,
    // which so count as one. A row along memory needs no such care, as its
    // tiles find it in the cache.
    SmallVector<unsigned> rows = loopsWithinRows(formula);
    if (attend || llvm::is_contained(rows, formula.parallelLoops - 1))
      rows.clear();
    while (!nest.empty() && llvm::is_contained(rows, nest.front().first)) {
      auto [loop, trips] = nest.front();
      spans[loop] *= trips;
      runs /= trips;
      nest.erase(nest.begin());
    }
    return {arrays, nest, spans, runs};
  }

  const Formula &formula;
  const Direct &schedule;
  const Profile &profile;
  const Term *attend;
  SmallVector<unsigned> parallel;
  /// For each parallel loop: its tiles, and their mean vectors and elements.
  Spans tiles;
  Spans pieces;
  Spans elements;
  double tasks = 1;
  double slices = 1;
  SmallVector<const Term *, 2> staged;
  /// Each Read's array, and last the output's.
  SmallVector<std::pair<const Term *, ArrayUse>, 4> arrays;
};

} // namespace

double Direct::cpuCycles(const Formula &formula, const Profile &profile) const {
  return Estimator(formula, *this, profile).total();
}

} // namespace mlir::tw
