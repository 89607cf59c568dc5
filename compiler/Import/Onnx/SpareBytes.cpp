// Weights that differ do so within their first few elements, so comparing each
// with all earlier ones of its shape costs little.

#include "compiler/Import/Onnx/SpareBytes.h"

#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"

#include "llvm/Support/Endian.h"

#include <bit>

namespace mlir::tw {
namespace {

/// The elements of the least that is worth a look.
constexpr int64_t largeMatrix = 1 << 16;

/// In the type that the file gave it.
Value stored(const Tensor &weight) {
  Operation *op = weight.value().getDefiningOp();
  return widensWeight(op) ? op->getOperand(0) : weight.value();
}

ArrayRef<char> storedBytes(const Tensor &weight) {
  return *weight.graph().folder.bytes(stored(weight));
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
  if (getElementTypeOrSelf(stored(a)) != getElementTypeOrSelf(stored(b)))
    return false;
  for (int64_t top = 0; top < rows; top += band)
    for (int64_t column : llvm::seq(columns))
      for (int64_t row : llvm::seq(top, std::min(top + band, rows)))
        if (first.slice((row * columns + column) * size, size) !=
            second.slice((column * rows + row) * size, size))
          return false;
  return true;
}

std::optional<uint16_t> exactBfloat(uint32_t bits) {
  return (bits & 0xffff) == 0 ? std::optional(uint16_t(bits >> 16))
                              : std::nullopt;
}

std::optional<uint16_t> exactHalf(uint32_t bits) {
  constexpr uint32_t leastNormal = 0x38800000;
  constexpr uint32_t largest = 0x477fe000;
  constexpr uint32_t biasGap = 112U << 23;
  uint32_t sign = bits >> 16 & 0x8000;
  uint32_t size = bits & 0x7fffffff;
  if ((size & 0x1fff) != 0 || size > largest)
    return std::nullopt;
  if (size >= leastNormal)
    return uint16_t(sign | (size - biasGap) >> 13);
  float steps = std::bit_cast<float>(size) * 0x1p24F;
  return steps == float(int(steps))
             ? std::optional(uint16_t(sign | unsigned(steps)))
             : std::nullopt;
}

/// Absent at the first element that the type cannot hold.
template <std::optional<uint16_t> Narrow(uint32_t)>
Tensor storedAs(ElementType type, const Tensor &weight) {
  ArrayRef<char> wide = storedBytes(weight);
  AsmResourceBlob blob =
      HeapAsmResourceBlob::allocate(wide.size() / 2, alignof(std::max_align_t));
  char *out = blob.getMutableData().data();
  for (size_t at = 0; at < wide.size(); at += 4) {
    std::optional<uint16_t> bits =
        Narrow(llvm::support::endian::read32le(&wide[at]));
    if (!bits)
      return {};
    llvm::support::endian::write16le(out + at / 2, *bits);
  }
  return promote(weight.graph().constant(type, weight.shape(), std::move(blob)),
                 ElementType::F32);
}

} // namespace

Tensor inFewerBits(const Tensor &weight) {
  if (weight.type() != ElementType::F32 || weight.size() <= smallWeight)
    return weight;
  if (Tensor narrow = storedAs<exactBfloat>(ElementType::BF16, weight))
    return narrow;
  Tensor narrow = storedAs<exactHalf>(ElementType::F16, weight);
  return narrow ? narrow : weight;
}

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
