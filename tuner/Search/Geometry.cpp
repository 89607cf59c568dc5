// The output is row-major, so a run of it grows outwards from the last loop for
// as long as each loop is covered whole.

#include "tuner/Search/Geometry.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

double runOf(llvm::ArrayRef<int64_t> spans, llvm::ArrayRef<int64_t> extents) {
  double run = 1;
  for (auto [span, extent] : llvm::reverse(llvm::zip_equal(spans, extents))) {
    run *= std::min(span, extent);
    if (span < extent)
      break;
  }
  return run;
}

} // namespace

Geometry::Geometry(const Formula &formula, const Schedule &schedule) {
  llvm::ArrayRef<int64_t> extents = formula.parallelExtents();
  llvm::ArrayRef<int64_t> tile =
      llvm::ArrayRef(schedule.tile).take_front(extents.size());
  llvm::SmallVector<int64_t> task;
  for (auto [loop, extent, size] : llvm::enumerate(extents, tile)) {
    int64_t tiles = llvm::divideCeilSigned(extent, size);
    int64_t block = blocks.emplace_back(std::min(schedule.block[loop], tiles));
    bool isVector = int64_t(loop) == schedule.vectorLoop;
    (isVector ? vectors : rows) *= schedule.pieces(loop, size).size();
    (isVector ? taskLanes : taskRows) *= task.emplace_back(block * size);
    waste *= double(tiles * size) / extent;
    tasks *= llvm::divideCeilSigned(tiles, block);
  }
  unrolled =
      llvm::product_of(llvm::ArrayRef(schedule.tile).drop_front(tile.size()));
  for (int64_t loop : schedule.taskOrder)
    if (task[loop] < extents[loop])
      acrossTasks.push_back(loop);
  for (int64_t loop : schedule.order)
    if (loop < formula.parallelLoops && blocks[loop] > 1)
      withinTask.push_back(loop);

  streamRun = tileRun = runOf(tile, extents);
  taskRun = runOf(task, extents);
  streams = std::max(llvm::product_of(tile) / tileRun, 1.0);
  llvm::SmallVector<int64_t> covered(tile);
  llvm::SmallVector<int64_t> nest = acrossTasks;
  nest.append(withinTask);
  for (int64_t loop : llvm::reverse(nest)) {
    covered[loop] = covered[loop] < task[loop] ? task[loop] : extents[loop];
    double run = runOf(covered, extents);
    if (std::exchange(streamRun, run) == run)
      break;
  }
}

} // namespace tilewright::tuner
