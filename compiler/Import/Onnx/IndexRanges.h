// Records which inputs of a model serve as indices, so that the runtime can
// refuse one that is out of range.

#pragma once

#include "compiler/Import/Onnx/Node.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tw {

class IndexRanges {
public:
  /// Notes a range if the operator `type` takes indices, and `node`, which has
  /// been imported, gets them from an input of the model through views and
  /// casts alone. `name` is the node's, for the runtime's message.
  void add(StringRef type, const Node &node, StringRef name);

  /// Puts the ranges on the arguments of the model's function.
  void attach() const;

private:
  /// Demands that `indices` suit a dimension of `extent`.
  void record(const Tensor &indices, int64_t extent, StringRef name);

  llvm::MapVector<BlockArgument, llvm::SetVector<Attribute>> ranges;
};

} // namespace mlir::tw
