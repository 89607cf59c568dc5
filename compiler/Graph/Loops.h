// The loops of a function with stages: from a stage to the jump back to it.

#pragma once

#include "dialects/Tilewright.h"

namespace mlir::tw {

class Loops {
public:
  explicit Loops(Block &body) {
    DenseMap<uint64_t, Operation *> stages;
    for (Operation &op : body)
      if (auto stage = dyn_cast<StageOp>(op))
        stages[stage.getLabel()] = stage;
      else if (auto jump = dyn_cast<JumpOp>(op);
               jump && stages.contains(jump.getLabel()))
        loops.emplace_back(stages.at(jump.getLabel()), jump);
  }

  /// The last jump of the outermost loop that holds `user` but not `producer`,
  /// or null. A null producer stands for an argument.
  Operation *endOfOutermost(Operation *producer, Operation *user) const {
    for (auto [start, end] : llvm::reverse(loops))
      if ((!producer || producer->isBeforeInBlock(start)) &&
          start->isBeforeInBlock(user) && !end->isBeforeInBlock(user))
        return end;
    return nullptr;
  }

private:
  /// In the order of their ends.
  SmallVector<std::pair<Operation *, Operation *>> loops;
};

} // namespace mlir::tw
