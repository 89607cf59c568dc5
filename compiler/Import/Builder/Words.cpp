// Making words is a kernel of its own, which tw-alias-words removes wherever
// the bytes already lie in that order.

#include "compiler/Import/Builder/Words.h"

#include "compiler/Import/Builder/Views.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// Absent unless `bytes` are constant. Their last axis is of whole words.
Tensor constantWords(const Tensor &bytes) {
  Graph &graph = bytes.graph();
  if (!bytes.isConstant())
    return {};
  Shape shape = bytes.shape();
  shape.back() = shape.back().floorDiv(4);
  Tensor words = graph.constant(I32, shape,
                                copyToBlob(*graph.folder.bytes(bytes.value())));
  graph.folder.forgetLarge();
  return words;
}

Tensor joinBytes(const Tensor &bytes, int64_t axis) {
  Graph &graph = bytes.graph();
  Shape shape = bytes.shape();
  shape[axis] = shape[axis].floorDiv(4);
  SmallVector<Access> parts(4, {bytes, graph.loops(shape.size())});
  for (auto [place, part] : llvm::enumerate(parts))
    part.indices[axis] = part.indices[axis] * 4 + int64_t(place);
  Tensor words =
      graph.map(I32, shape, parts, [](ImplicitLocOpBuilder &b, ValueRange v) {
        Type type = b.getI32Type();
        Value word = arith::ExtUIOp::create(b, type, v[0]);
        for (int64_t place : {1, 2, 3}) {
          Value byte = arith::ExtUIOp::create(b, type, v[place]);
          Value shift = arith::ConstantIntOp::create(b, type, 8 * place);
          word = arith::OrIOp::create(b, word,
                                      arith::ShLIOp::create(b, byte, shift));
        }
        return word;
      });
  return materialized(words);
}

} // namespace

Tensor asWords(const Tensor &bytes, int64_t axis) {
  return bytes.graph().once(fmt::format("words {}", axis), bytes, [&] {
    Tensor whole = padAxis(bytes, axis, 0, -bytes.dim(axis) & 3);
    if (whole.graph().folder.isConstant(whole.value()))
      if (Tensor words = constantWords(swapAxes(whole, axis, -1)))
        return swapAxes(words, axis, -1);
    return joinBytes(whole, axis);
  });
}

Tensor contractWords(ArrayRef<Extent> shape, ArrayRef<Extent> window,
                     const Access &left, const Access &right) {
  Graph &graph = left.tensor.graph();
  return graph.fold(graph.fill(I32, shape, graph.scalarAttr(I32, 0)), window,
                    {left, right}, [](ImplicitLocOpBuilder &b, ValueRange v) {
                      return arith::AddIOp::create(
                          b, v[2], DotOp::create(b, v[0], v[1]));
                    });
}

Tensor recoded(const Tensor &x, ElementType type) {
  if (x.type() == type)
    return x;
  auto flip = [&] { return promote(promote(x, U8) ^ 0x80, type); };
  Tensor flipped = x.graph().once("recoded", x, flip);
  // Converting back then gives `x` itself, so only one of the two is stored.
  x.graph().once("recoded", flipped, [&] { return x; });
  return flipped;
}

} // namespace mlir::tw
