// Branches, loops, and the numbers that the host reads back from the device.
// Each ends a stage of the program. What is known when compiling ends none.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// One element of integers or booleans that must not be negative.
struct Count {
  Tensor value;
  /// What schedules are chosen for.
  int64_t typical = 1;
  /// A run in which it is larger fails.
  Extent limit = maxTensorElements - 1;
};

/// Their values, for one wait.
Shape readCounts(ArrayRef<Count> counts);
inline Extent readCount(const Count &count) {
  return readCounts(count).front();
}
/// The shape that `tensor` lists. Sizes that only a run can tell are taken to
/// be like those of `like`, if that has as many.
Shape shapeIn(const Tensor &tensor, ArrayRef<Extent> like = {});
/// 1 if the only element of `condition` is not zero, else 0.
Extent truthOf(const Tensor &condition);

/// An I32 scalar that reaches kernels as data, so that it may change from one
/// iteration to the next with no new plan.
Tensor given(Graph &graph, const Extent &value);
/// Two U32 that are new each time.
Tensor randomKey(Graph &graph, std::optional<int64_t> seed);

/// What a branch or an iteration hands on. No extent is negative.
struct Bundle {
  SmallVector<Tensor> tensors;
  Shape extents;
};

/// Thrown for bundles that differ in their counts, types or ranks.
class Mismatch : public Error {
public:
  explicit Mismatch(const std::string &message)
      : Error(Fault::Input, message) {}
};

/// The result of `branch` for whether `condition` is other than zero. If this
/// or `repeatWhile` throws, the graph is as it was.
Bundle choose(Graph &graph, const Extent &condition,
              function_ref<Bundle(bool)> branch);

/// Both take what the loop carries, and the number of iterations so far. The
/// test must build nothing. The body may be built several times, until it is
/// clear which extents change.
using LoopTest = function_ref<Extent(const Bundle &, const Extent &)>;
using LoopBody = function_ref<Bundle(const Bundle &, const Extent &)>;

/// Runs `body` while `goesOn` is not zero, typically `trips` times.
Bundle repeatWhile(Graph &graph, const Bundle &initial, int64_t trips,
                   LoopTest goesOn, LoopBody body);

/// Runs `body` on each I32 step below `count`. A few steps are unrolled.
SmallVector<Tensor> repeatSteps(
    const Extent &count, ArrayRef<Tensor> initial,
    function_ref<SmallVector<Tensor>(const Tensor &, ArrayRef<Tensor>)> body);

} // namespace mlir::tw
