// A schedule's surprise is taken as a sum of one effect for each trait. The
// typical effects are those that fit recorded trials of products and
// convolutions on a CPU. Those of a GPU's choices are guesses.

#include "tuner/Search/Traits.h"

namespace tilewright::tuner {

using namespace mlir::tw;
using llvm::ArrayRef;

namespace {

constexpr double layoutEffect = 0.05;
/// A float holds every whole number below this.
constexpr size_t placeCount = 1 << 24;

} // namespace

void Traits::addKind(double effect, const auto &...choices) {
  traits.push_back(
      {float(effect * effect),
       float(size_t(llvm::hash_combine(choices...)) % placeCount)});
}

void Traits::addSize(double effect, double amount, double doublings) {
  traits.push_back({float(effect * effect),
                    float(std::log2(std::max(amount, 1.0)) / doublings)});
}

void Traits::addLoopBody(const Schedule &s, const Geometry &geometry) {
  ArrayRef<int64_t> tile = ArrayRef(s.tile).take_front(s.block.size());
  llvm::SmallVector<int64_t> steps(llvm::make_filter_range(
      s.order, [&](int64_t loop) { return loop >= std::ssize(tile); }));
  addKind(0.035, s.vectorWidth);
  addKind(0.035, s.vectorWidth, size_t(geometry.vectors));
  addKind(0.025, s.shape());
  addKind(0.035, s.vectorWidth, ArrayRef(s.tile), ArrayRef(steps), s.pack,
          s.peel, ArrayRef(s.groupTile), ArrayRef(s.itemTile));
  addKind(0.012, ArrayRef(steps));
  if (!steps.empty())
    addKind(0.02, steps.back(), s.tile[steps.back()]);
  addKind(0.03, s.pack);
  addKind(0.03, s.peel);
  addKind(0.008, s.prefetch);
  addKind(0.02, s.slice != 0);
  addSize(0.015, s.slice);
  addKind(0.03, s.stageVectors, s.stageRows);
  addSize(0.03, geometry.rows * geometry.vectors);
  addSize(0.015, geometry.rows * geometry.vectors * geometry.unrolled);
  addSize(0.03, geometry.streams);
  for (int64_t size : tile)
    addSize(0.02, size);
}

void Traits::addNesting(const Geometry &geometry) {
  constexpr double doublings = 6;
  addKind(0.012, ArrayRef(geometry.acrossTasks).take_front());
  addKind(0.012, ArrayRef(geometry.withinTask));
  addSize(0.02, geometry.tasks, doublings);
  addSize(0.015, geometry.taskRun, doublings);
  addSize(0.02, geometry.streamRun, doublings);
  for (int64_t block : geometry.blocks)
    addSize(0.015, block, doublings);
}

void Traits::addCooperation(const Schedule &s) {
  addKind(0.03, s.doubleBuffer);
  addKind(0.02, s.subgroups);
  addKind(0.04, ArrayRef(s.matrix));
  for (int64_t amount : {s.group, s.team, s.split})
    addSize(0.04, amount);
  for (int64_t size : llvm::concat<const int64_t>(s.groupTile, s.itemTile))
    addSize(0.04, size);
}

Traits::Traits(const Schedule &schedule, const Geometry &geometry)
    : layout(llvm::hash_combine(schedule.strategy(), schedule.vectorLoop)) {
  addKind(layoutEffect, layout);
  addLoopBody(schedule, geometry);
  addNesting(geometry);
  if (schedule.isCooperative())
    addCooperation(schedule);
  else
    addSize(0.04, schedule.group);
}

double Traits::covariance(const Traits &other) const {
  if (layout != other.layout)
    return 0;
  float sum = 0;
  for (auto [a, b] : llvm::zip(traits, other.traits))
    sum += a.variance * std::max(1 - std::abs(a.place - b.place), 0.0F);
  return sum;
}

} // namespace tilewright::tuner
