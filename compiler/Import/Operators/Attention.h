// The parts that ONNX's attention and ONNX Runtime's share.

#pragma once

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {

/// As batch x heads x steps x features. An input of three dimensions is batch x
/// steps x all features.
Tensor byHead(const Tensor &x, int64_t heads);
/// Undoes byHead, for a result that is laid out as `input` is.
Tensor laidOutLike(const Tensor &input, const Tensor &y);
/// Consecutive heads of the queries share one of the keys and the values.
Tensor sharedBy(const Tensor &queries, const Tensor &x);

/// Turns pairs of the first `turned` features: neighbours, or else one from
/// each half. The tables have a row for each batch and step, or for each of
/// `positions`.
Tensor rotated(const Tensor &x, const Tensor &cosines, const Tensor &sines,
               const Tensor &positions, int64_t turned, bool interleaved);

} // namespace mlir::tw
