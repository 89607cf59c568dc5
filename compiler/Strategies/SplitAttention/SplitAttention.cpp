// Which attentions it suits, and into what parts their keys are split.

#include "compiler/Strategies/SplitAttention/SplitAttention.h"

#include "compiler/Kernel/Packing.h"
#include "compiler/Schedule/CpuCost.h"
#include "compiler/Schedule/GpuCost.h"

namespace mlir::tw {
namespace {

/// With more queries to each key, vectors are better used along them.
constexpr int64_t maxQueries = 8;
constexpr int64_t maxKeys = 512;
/// Steps of a score's sum that are unrolled, each into a vector of its own.
constexpr int64_t unrolledVectors = 4;

/// Whether whatever moves with the keys lies in rows that vectors can load.
bool readsRows(const Formula &formula, const SplitView &view) {
  auto liesAlong = [&](const Term *root, unsigned loop) {
    return llvm::all_of(
        termsUnder(root, Term::Kind::Read), [&](const Term *read) {
          return !read->dependsOn(view.key) || !read->dependsOn(loop) ||
                 firstStep(formula, read, loop) == 1;
        });
  };
  return liesAlong(view.attend->operands[1], view.column) &&
         llvm::all_of(termsUnder(view.attend->operands[0], Term::Kind::Reduce),
                      [&](const Term *sum) {
                        return sum->loops.empty() ||
                               liesAlong(sum, sum->loops.back());
                      });
}

} // namespace

Schedule makeSplitAttention() { return SplitAttention(); }

std::optional<SplitView> SplitView::of(const Formula &formula) {
  const Term *attend = findAttention(formula);
  if (!attend || attend->loops.size() != 1 ||
      columnLoops(*attend).size() != 1 ||
      attend->freeLoops.size() != formula.parallelLoops ||
      guardsLoops(formula.result))
    return std::nullopt;
  SplitView view{attend, attend->loops.front(), columnLoops(*attend).front()};
  int64_t sharers = 1;
  for (unsigned loop : attend->freeLoops) {
    bool shares = !attend->operands[1]->dependsOn(loop);
    sharers *= shares ? formula.size(loop) : 1;
    if (loop != view.column)
      (shares && !formula.isOpen(loop) ? view.queries : view.heads)
          .add(formula, loop);
  }
  return sharers <= maxQueries && !formula.isOpen(view.column)
             ? std::optional(view)
             : std::nullopt;
}

Knobs SplitAttention::knobs() {
  return {
      Knob{"vector_width", &vectorWidth, Knob::PowerOfTwo}.within(1, 16),
      Knob{"keys", &keys, Knob::PowerOfTwo}.within(1, maxKeys),
      Knob{"group", &group, Knob::Size}.outer().onlyForCpu(false),
      Knob{"prefetch", &prefetch}.outer().onlyForCpu(),
  };
}

Flaw SplitAttention::findFlaw(const Formula &formula) const {
  std::optional<SplitView> view = SplitView::of(formula);
  if (!view)
    return "expected an attention of few queries to split";
  if (formula.size(view->column) % vectorWidth != 0 || keys < vectorWidth)
    return "expected whole vectors of the values' columns, and of keys";
  return std::nullopt;
}

bool SplitAttention::fits(const Formula &, const Profile &profile) const {
  return group == 1 || !profile.isHost();
}

Standing SplitAttention::standing(const Profile &profile) const {
  return profile.isCpu() ? Standing::Preferred : Standing::Searched;
}

Schedules SplitAttention::candidates(const ScheduleSpace &space, size_t) const {
  const auto &[formula, profile] = space;
  std::optional<SplitView> view = SplitView::of(formula);
  Schedules all;
  SplitAttention s;
  s.vectorWidth = profile.vectorWidth;
  s.group = profile.isCpu() ? 1 : std::min<int64_t>(profile.maxGroupSize, 64);
  s.prefetch = profile.isCpu();
  if (view && readsRows(formula, *view))
    for (int64_t count : powersOfTwo(16, 64, maxKeys)) {
      s.keys = count;
      all.emplace_back(s);
    }
  return all;
}

double SplitAttention::estimate(const Formula &formula,
                                const Profile &profile) const {
  constexpr double partCycles = 100;
  SplitView view = *SplitView::of(formula);
  double length = formula.size(view.key);
  double count = parts(formula.size(view.key), keys);
  double tasks = count * view.heads.size();
  double vectors = double(formula.size(view.column)) / vectorWidth;
  double each =
      view.queries.size() * (length / count * (2 * vectors + 12) + partCycles);
  double combining = view.queries.size() * count * (vectors + 16);
  if (profile.isCpu())
    return (parts(tasks, profile.computeUnits) * each + combining) /
           cpu::issuesPerCycle;
  GpuWork work(formula, profile, group, view.column, false);
  work.groups = parts(tasks, work.group);
  work.slots = each * vectorWidth;
  work.roundTrips = 2 * length / count;
  work.addAccesses(view.attend->type, 2 * vectors * length / count, vectorWidth,
                   vectors * vectorWidth);
  return work.cycles() + combining * GpuWork::issueLatency;
}

PackedFormula SplitAttention::pack(const Formula &formula) const {
  SplitView view = *SplitView::of(formula);
  Nest nest = Nest::plain(formula, view.column, vectorWidth);
  for (const Term *sum :
       termsUnder(view.attend->operands[0], Term::Kind::Reduce))
    if (!sum->loops.empty())
      nest.tile[sum->loops.back()] = unrolledVectors;
  return packConstants(formula, nest, 0);
}

} // namespace mlir::tw
