// Weights that differ do so within their first few elements, so comparing each
// with all earlier ones of its shape costs little.

#include "compiler/Import/Onnx/TiedWeights.h"

#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

/// The elements of the least that is worth a look.
constexpr int64_t largeMatrix = 1 << 16;

/// In the type that the file gave it.
ArrayRef<char> storedBytes(const Tensor &weight) {
  Value value = weight.value();
  if (widensWeight(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return *weight.graph().folder.bytes(value);
}

/// A band of rows at a time, whose lines stay in the cache.
bool isTranspose(const Tensor &a, const Tensor &b) {
  constexpr int64_t band = 64;
  int64_t rows = a.dim(0);
  int64_t columns = a.dim(1);
  if (a.type() != b.type() || b.dim(0) != columns || b.dim(1) != rows)
    return false;
  ArrayRef<char> first = storedBytes(a);
  ArrayRef<char> second = storedBytes(b);
  size_t size = first.size() / (rows * columns);
  for (int64_t top = 0; top < rows; top += band)
    for (int64_t column : llvm::seq(columns))
      for (int64_t row : llvm::seq(top, std::min(top + band, rows)))
        if (first.slice((row * columns + column) * size, size) !=
            second.slice((column * rows + row) * size, size))
          return false;
  return true;
}

} // namespace

Tensor sharedWithTranspose(const Tensor &weight) {
  if (weight.rank() != 2 || weight.size() < largeMatrix)
    return weight;
  SmallVector<Tensor> &earlier = weight.graph().made.matrices;
  for (const Tensor &other : earlier)
    if (isTranspose(weight, other))
      return swapAxes(other, 0, 1);
  earlier.push_back(weight);
  return weight;
}

} // namespace mlir::tw
