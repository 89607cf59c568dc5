// The output is row-major, so a run of it grows outwards from the last loop for
// as long as each loop is covered whole.

#include "compiler/Strategies/Direct/Geometry.h"

namespace mlir::tw {

namespace {

double runOf(ArrayRef<int64_t> spans, ArrayRef<int64_t> extents) {
  double run = 1;
  for (auto [span, extent] : llvm::reverse(llvm::zip_equal(spans, extents))) {
    run *= std::min(span, extent);
    if (span < extent)
      break;
  }
  return run;
}

} // namespace

Geometry::Geometry(const Formula &formula, const Direct &schedule) {
  const Sizes extents(typicalOf(formula.parallelExtents()));
  ArrayRef<int64_t> tile = ArrayRef(schedule.tile).take_front(extents.size());
  Sizes task;
  for (auto [loop, extent, size] : llvm::enumerate(extents, tile)) {
    int64_t tiles = llvm::divideCeilSigned(extent, size);
    int64_t block = blocks.emplace_back(std::min(schedule.block[loop], tiles));
    bool isVector = int64_t(loop) == schedule.vectorLoop;
    (isVector ? vectors : rows) *= schedule.pieces(loop, size).size();
    (isVector ? taskLanes : taskRows) *= task.emplace_back(block * size);
    waste *= double(tiles * size) / extent;
    tasks *= llvm::divideCeilSigned(tiles, block);
  }
  unrolled = llvm::product_of(ArrayRef(schedule.tile).drop_front(tile.size()));
  for (int64_t loop : schedule.taskOrder)
    if (task[loop] < extents[loop])
      acrossTasks.push_back(loop);
  for (int64_t loop : schedule.order)
    if (loop < formula.parallelLoops && blocks[loop] > 1)
      withinTask.push_back(loop);

  streamRun = tileRun = runOf(tile, extents);
  taskRun = runOf(task, extents);
  streams = std::max(llvm::product_of(tile) / tileRun, 1.0);
  Sizes covered(tile);
  Sizes nest = acrossTasks;
  nest.append(withinTask);
  for (int64_t loop : llvm::reverse(nest)) {
    covered[loop] = covered[loop] < task[loop] ? task[loop] : extents[loop];
    double run = runOf(covered, extents);
    if (std::exchange(streamRun, run) == run)
      break;
  }
}

/// Loops are counted from the innermost, as kernels have different numbers of
/// them.
SmallVector<Measure> Direct::measures(const Formula &formula) const {
  constexpr double broad = 6;
  Geometry g(formula, *this);
  Sizes steps(llvm::make_filter_range(
      order, [&](int64_t loop) { return loop >= formula.parallelLoops; }));
  int64_t last = steps.empty() ? noLoop : steps.back();
  SmallVector<Measure> all{
      Measure::ofKind(0.035, vectorWidth),
      Measure::ofKind(0.035, vectorWidth, size_t(g.vectors)),
      Measure::ofKind(0.035, vectorWidth, ArrayRef(tile), ArrayRef(steps),
                      packs, peel),
      Measure::ofKind(0.012, ArrayRef(steps)),
      Measure::ofKind(0.02, last, steps.empty() ? 0 : tile[last]),
      Measure::ofKind(0.02, slice != 0),
      Measure::ofKind(0.012, ArrayRef(g.acrossTasks).take_front()),
      Measure::ofKind(0.012, ArrayRef(g.withinTask)),
      {g.rows * g.vectors, 0.03},
      {g.rows * g.vectors * g.unrolled, 0.015},
      {g.streams, 0.03},
      {g.tasks, 0.02, broad},
      {g.taskRun, 0.015, broad},
      {g.streamRun, 0.02, broad}};
  for (double amount :
       {g.rows, g.vectors, g.unrolled, g.waste, g.taskRows, g.taskLanes,
        g.tileRun, steps.empty() ? 0.0 : formula.size(last)})
    all.push_back({amount});
  for (size_t place = 1; place <= 4; ++place) {
    auto from = [&](ArrayRef<int64_t> list, int64_t otherwise) {
      return place <= list.size() ? list[list.size() - place] : otherwise;
    };
    all.push_back(
        {double(from(ArrayRef(tile).take_front(block.size()), 0)), 0.02});
    all.push_back({double(from(g.blocks, 0)), 0.015, broad});
    for (const Sizes &nest : {g.withinTask, g.acrossTasks}) {
      int64_t loop = from(nest, std::ssize(block));
      all.push_back(
          {double(loop == vectorLoop ? -1 : std::ssize(block) - loop)});
    }
  }
  return all;
}

} // namespace mlir::tw
