// Operations that only pick and rearrange elements. Kernels take them in as
// indexing, so they cost no copy of their own. Axes here are not negative.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

#include <variant>

namespace mlir::tw {

/// The tensor of `shape` that reads `access` at each of its points.
Tensor view(const Access &access, ArrayRef<Extent> shape);

/// Makes views of the elementwise operations from `source` to `x`, or with no
/// source of all that `x` comes of. Each kernel then computes what it reads, so
/// they should be few and cheap.
Tensor inlined(const Tensor &x, const Tensor &source = {});
/// Makes one kernel compute `x`, which must be an operation's, and the others
/// read it.
Tensor materialized(const Tensor &x);

Tensor reshape(const Tensor &x, ArrayRef<Extent> shape);
/// `x` with the extents of `shape`, which conditions must make equal to its
/// own.
Tensor seenAs(const Tensor &x, ArrayRef<Extent> shape);
/// Drops `axes`, which have one element each.
Tensor squeeze(const Tensor &x, ArrayRef<int64_t> axes);
/// Adds a dimension of one at `axis`.
Tensor unsqueeze(const Tensor &x, int64_t axis);
/// Makes two dimensions of `axis`, the first of which has `parts` elements.
Tensor splitAxis(const Tensor &x, int64_t axis, const Extent &parts);
/// Makes two dimensions of `axis`, the second of which has `size` elements. The
/// last group is filled up with `padding`.
Tensor grouped(const Tensor &x, int64_t axis, int64_t size, double padding);
/// Makes one dimension of `axis` and the next.
Tensor joinAxes(const Tensor &x, int64_t axis);
Tensor swapAxes(const Tensor &x, int64_t first, int64_t second);
/// Dimension i of the result is dimension order[i] of `x`.
Tensor transpose(const Tensor &x, ArrayRef<int64_t> order);
Tensor broadcast(const Tensor &x, ArrayRef<Extent> shape);
/// A vector as a tensor of `rank` that broadcasts along all but `axis`.
Tensor alongAxis(const Tensor &vector, int64_t axis, int64_t rank);

/// `count` elements along `axis`, from `start`. The step may be negative.
Tensor slice(const Tensor &x, int64_t axis, const Extent &start,
             const Extent &count, int64_t step = 1);
/// The same, for a caller that knows the elements to be there in any run.
Tensor sliceUnchecked(const Tensor &x, int64_t axis, const Extent &start,
                      const Extent &count, int64_t step = 1);
/// Negative amounts crop.
Tensor pad(const Tensor &x, ArrayRef<Extent> before, ArrayRef<Extent> after,
           double value = 0);
Tensor padAxis(const Tensor &x, int64_t axis, const Extent &before,
               const Extent &after, double value = 0);
/// Repeats each element along `axis` in place: a a b b.
Tensor repeat(const Tensor &x, int64_t axis, int64_t times);
Tensor concat(ArrayRef<Tensor> parts, int64_t axis);

/// The vector 0, 1, ... of `count` I64 elements.
Tensor iota(Graph &graph, const Extent &count);
/// 0, 1, ... along `axis`, to broadcast against `x`. There are `count` of them,
/// or else as many as `x` has.
Tensor positionsAlong(const Tensor &x, int64_t axis,
                      std::optional<Extent> count = {},
                      ElementType type = ElementType::I32);

/// The index into one dimension: the number of a dimension of the result, or a
/// tensor of integers that broadcasts to the result.
using Subscript = std::variant<int64_t, Tensor>;

/// Reads `x` at one subscript for each of its dimensions. A negative index
/// counts from the end. One that is out of range is clamped, so those that the
/// model gives must be checked first.
Tensor lookUp(const Tensor &x, ArrayRef<Extent> shape,
              ArrayRef<Subscript> subscripts);
/// Replaces `axis` of `x` by the dimensions of `indices`.
Tensor gather(const Tensor &x, const Tensor &indices, int64_t axis);

/// Reads `x` along `axis` at `indices`, which have its rank and broadcast along
/// its other axes.
Tensor gatherAlong(const Tensor &x, const Tensor &indices, int64_t axis);
} // namespace mlir::tw
