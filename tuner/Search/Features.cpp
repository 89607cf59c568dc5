// Loops are named by their roles, or counted from the innermost, as kernels
// have different numbers of them. Trees need no common scale.

#include "tuner/Search/Features.h"

#include "compiler/Formula/Scalar.h"
#include "tuner/Search/PrunedSpace.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

/// Of the parallel loops, and of a group's tile.
constexpr size_t listLength = 3;
constexpr int64_t plenty = std::numeric_limits<int32_t>::max();

void add(Features &features, auto... values) {
  (features.push_back(float(values)), ...);
}

void addLast(Features &features, llvm::ArrayRef<int64_t> list) {
  for (size_t i = 1; i <= listLength; ++i)
    add(features, i <= list.size() ? list[list.size() - i] : 0);
}

/// How the parallel loops are cut and nested.
void addGeometry(Features &features, const Schedule &s, const Geometry &g) {
  add(features, g.rows, g.vectors, g.rows * g.vectors,
      g.rows * g.vectors * g.unrolled, g.waste, g.tasks, g.taskRows,
      g.taskLanes, g.tileRun, g.taskRun, g.streamRun, g.streams);
  addLast(features, llvm::ArrayRef(s.tile).take_front(g.blocks.size()));
  addLast(features, g.blocks);
  for (llvm::SmallVector<int64_t> roles : {g.withinTask, g.acrossTasks}) {
    for (int64_t &loop : roles)
      loop = loop == s.vectorLoop ? -1 : std::ssize(g.blocks) - loop;
    addLast(features, roles);
  }
}

} // namespace

FeatureMaker::FeatureMaker(const Formula &formula, const Profile &profile)
    : formula(formula), profile(profile), space(formula, profile),
      ideals(3, profile),
      defaultEstimate(space.estimate(space.defaultSchedule())) {
  ideals[0].nearCacheBytes = ideals[0].farCacheBytes = plenty;
  ideals[1].registers = ideals[1].unitRegisters = plenty;
  ideals[2].computeUnits = 1;

  std::array<double, 2> bytes{};
  for (const FormulaInput &input : formula.inputs)
    bytes.at(input.isConstant) +=
        input.elements * storageBytes(input.elementType);
  double outputs = llvm::product_of(formula.parallelExtents());
  add(ofKernel, formula.flops(), outputs, formula.flops() / outputs, bytes[0],
      bytes[1], formula.parallelLoops,
      formula.loopCount() - formula.parallelLoops,
      findAttention(formula) != nullptr, storageBytes(formula.result->type));
}

Description FeatureMaker::operator()(const Schedule &s) const {
  Features features;
  double estimate = space.estimate(s) + 1;
  add(features,
      std::log(relativeEstimate(s, estimate, defaultEstimate, profile)));
  for (const Profile &ideal : ideals)
    add(features, ScheduleSpace(formula, ideal).estimate(s) / estimate);

  bool hasVectors = s.vectorLoop != Schedule::noLoop;
  add(features, s.vectorWidth,
      hasVectors ? formula.parallelLoops - s.vectorLoop : 0,
      hasVectors ? formula.extents[s.vectorLoop] : 0);
  Geometry geometry(formula, s);
  addGeometry(features, s, geometry);
  auto unrolled = llvm::ArrayRef(s.tile).drop_front(formula.parallelLoops);
  addLast(features, unrolled);
  add(features, geometry.unrolled,
      unrolled.empty() ? 0 : formula.extents[s.order.back()]);
  add(features, s.group, s.pack, s.peel, s.prefetch, s.winograd, s.slice,
      s.stageVectors, s.stageRows, !s.matrix.empty(), s.doubleBuffer, s.team,
      s.subgroups, s.split);
  addLast(features, llvm::ArrayRef(s.groupTile).take_front(listLength));
  addLast(features, llvm::ArrayRef(s.itemTile).take_front(listLength));
  llvm::append_range(features, ofKernel);
  return {std::move(features), Traits(s, geometry)};
}

} // namespace tilewright::tuner
