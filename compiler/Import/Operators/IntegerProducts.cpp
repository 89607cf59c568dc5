// Dot products take the bytes as they are, so the zero points come in
// afterwards:
//
//   sum((a - p) * (b - q)) = sum(a * b) - p * sum(b) - q * (sum(a) - count * p)
//
// For weights, sum(b) is a constant, and q is mostly zero.

#include "compiler/Import/Operators/IntegerProducts.h"

#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Builder/Words.h"
#include "compiler/Import/Operators/Convolutions.h"
#include "compiler/Import/Operators/Quantization.h"

namespace mlir::tw {
namespace {

using enum ElementType;

constexpr int64_t onesWord = 0x01010101;
/// A sum of up to this many products of bytes is exact in f32.
constexpr int64_t exactInFloats = 256;
/// One of more could overflow I32, which a model in floats does not expect.
constexpr int64_t exactInIntegers = 32768;

bool areBytes(const Tensor &x, const Tensor &zero) {
  return (x.type() == U8 || x.type() == I8) && !x.isEmpty() &&
         (!zero || zero.type() == x.type());
}

/// One side of a dot product.
struct Factor {
  /// `given` may be absent.
  Factor(const Tensor &bytes, const Tensor &given, ElementType type,
         int64_t axis)
      : words(asWords(recoded(bytes, type), axis)),
        zero(promote(
            recoded(given ? given : bytes.graph().scalar(bytes.type(), 0),
                    type),
            I32)) {
    if (zero.isConstant() &&
        llvm::all_of(zero.integers(), [](int64_t value) { return value == 0; }))
      zero = {};
  }

  Tensor words;
  /// Absent where it is known to be zero.
  Tensor zero;
};

Tensor ones(Graph &graph, ArrayRef<Extent> shape) {
  return graph.fill(I32, shape, graph.scalarAttr(I32, onesWord));
}

/// `leftSums` and `rightSums` give the sums of each factor's bytes alone.
Tensor centre(Tensor sums, const Factor &left, const Factor &right,
              int64_t count, function_ref<Tensor()> leftSums,
              function_ref<Tensor()> rightSums) {
  if (left.zero)
    sums = sums - left.zero * rightSums();
  if (right.zero)
    sums = sums - right.zero *
                      (left.zero ? leftSums() - left.zero * count : leftSums());
  return sums;
}

/// Whether a group has whole words of channels, or is the only one.
bool suitsWords(const Node &node, const Tensor &x, const Tensor &w) {
  return w.rank() > 2 && x.rank() == w.rank() && isFixed(w.shape()) &&
         x.extent(1) == w.dim(1) * node.integer("group", 1) &&
         (w.dim(1) % 4 == 0 || (node.integer("group", 1) == 1 && w.dim(1) > 1));
}

/// Whether `parameter` is absent, or varies at most along `axis` of `x`.
bool variesOnlyAlong(const Tensor &parameter, const Tensor &x,
                     std::optional<int64_t> axis = {}) {
  return !parameter || parameter.elements() == 1 ||
         (axis && parameter.rank() == x.rank() &&
          parameter.elements() == parameter.extent(*axis));
}

/// Absent unless `x` was dequantised from bytes, by parameters for the whole or
/// for each slice along `axis`. Those come as vectors.
Graph::Scaled bytesBehind(const Tensor &x, std::optional<int64_t> axis = {}) {
  Graph::Scaled parts = x.graph().made.scaled.lookup(x.value());
  if (!parts.codes || !areBytes(parts.codes, parts.zero) ||
      !variesOnlyAlong(parts.scale, x, axis) ||
      !variesOnlyAlong(parts.zero, x, axis))
    return {};
  // A cast that widens leaves the value as it is.
  parts.scale = promote(parts.scale, x.type());
  for (Tensor *parameter : {&parts.scale, &parts.zero})
    if (*parameter && parameter->rank() > 0)
      *parameter = reshape(*parameter, parameter->elements());
  return parts;
}

Tensor asFloats(const Graph::Scaled &sums) {
  Tensor y = promote(sums.codes, sums.scale.type()) * sums.scale;
  y = sums.bias ? y + sums.bias : y;
  y.graph().made.scaled[y.value()] = sums;
  return y;
}

} // namespace

Tensor integerMatMul(const Tensor &a, const Tensor &aZero, const Tensor &b,
                     const Tensor &bZero) {
  Tensor p = along(aZero, a, -2);
  Tensor q = along(bZero, b, -1);
  if (!areBytes(a, p) || !areBytes(b, q) || a.rank() < 2 || b.rank() < 2 ||
      !a.extent(-1).isFixed() || a.extent(-1) != b.extent(-2) ||
      (p && p.rank() > 0 && p.extent(-1) != 1) ||
      (q && q.rank() > 1 && q.extent(-2) != 1))
    return matmul(centred(a, p), centred(b, q));
  Factor left(a, p, U8, a.rank() - 1);
  Factor right(b, q, I8, b.rank() - 2);
  Extent depth = left.words.extent(-1);
  Graph &graph = a.graph();
  return centre(
      matmul(left.words, right.words, contractWords), left, right, a.dim(-1),
      [&] {
        return graph.once("row sums", left.words, [&] {
          return matmul(left.words, ones(graph, {depth, 1}), contractWords);
        });
      },
      [&] {
        return matmul(ones(graph, {1, depth}), right.words, contractWords);
      });
}

Tensor integerConv(const Node &node, const Tensor &x, const Tensor &xZero,
                   const Tensor &w, const Tensor &wZero) {
  Tensor p = along(xZero, x, 1);
  Tensor q = along(wZero, w, 0);
  bool isBytes = areBytes(x, p) && areBytes(w, q);
  if (!isBytes || !suitsWords(node, x, w) || (p && p.rank() > 0) ||
      !variesOnlyAlong(q, w, 0)) {
    ElementType type =
        isBytes && w.size() <= exactInFloats * w.dim(0) ? F32 : I32;
    return promote(convolve(node, promote(centred(x, p), type),
                            promote(centred(w, q), type)),
                   I32);
  }
  Graph &graph = x.graph();
  Factor image(x, p, U8, 1);
  Factor filter(w, q, I8, 1);
  if (filter.zero)
    filter.zero = alongAxis(filter.zero, 1, x.rank());
  // The channels that fill a word are zeros in the padding too.
  Tensor filler;
  if (image.zero)
    filler =
        alongAxis(asWords(broadcast(promote(image.zero, U8), x.extent(1)), 0),
                  1, x.rank());
  Shape window = filter.words.shape();
  int64_t features = std::exchange(window[0], node.integer("group", 1)).fixed();
  return centre(
      convolveWords(node, image.words, filter.words, filler), image, filter,
      w.size() / features,
      [&] {
        return repeat(
            convolveWords(node, image.words, ones(graph, window), filler), 1,
            window[0] == 1 ? 1 : features / window[0].fixed());
      },
      [&] {
        Tensor rows =
            reshape(filter.words, {features, filter.words.size() / features});
        return alongAxis(matmul(ones(graph, {1, rows.extent(1)}),
                                swapAxes(rows, 0, 1), contractWords),
                         1, x.rank());
      });
}

Tensor multiplyDequantized(const Tensor &a, const Tensor &b, bool transposesB) {
  if (a.rank() < 2 || b.rank() < 2 || !a.extent(-1).isFixed() ||
      a.dim(-1) > exactInIntegers)
    return {};
  Graph::Scaled left = bytesBehind(a);
  Graph::Scaled right = bytesBehind(b, transposesB ? -2 : -1);
  if (!left.codes || !right.codes)
    return {};
  Tensor columns = transposesB ? swapAxes(right.codes, -2, -1) : right.codes;
  return asFloats({integerMatMul(left.codes, left.zero, columns, right.zero),
                   left.scale * right.scale});
}

Tensor convolveDequantized(const Node &node) {
  Tensor x = node.input(0);
  Tensor w = node.input(1);
  if (!suitsWords(node, x, w) || w.size() > exactInIntegers * w.dim(0))
    return {};
  Graph::Scaled image = bytesBehind(x);
  Graph::Scaled filter = bytesBehind(w, 0);
  Tensor bias = node.optionalInput(2);
  if (!image.codes || !filter.codes || (bias && bias.elements() != w.dim(0)))
    return {};
  return asFloats({.codes = integerConv(node, image.codes, image.zero,
                                        filter.codes, filter.zero),
                   .scale = alongAxis(image.scale * filter.scale, 1, x.rank()),
                   .bias = bias ? alongAxis(bias, 1, x.rank()) : bias});
}

Tensor keptNarrow(const Tensor &x) {
  Graph &graph = x.graph();
  Value value = x.value();
  while (!graph.made.scaled.contains(value) && value.getDefiningOp() &&
         isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  Graph::Scaled parts = graph.made.scaled.lookup(value);
  if (!parts.codes || !graph.folder.isConstant(value) ||
      parts.codes.size() <= smallWeight ||
      tilewright::elementBytes(parts.codes.type()) > 2)
    return x;
  // A block's parameters would otherwise be stored for each of its elements.
  inlined({graph, value, x.type()}, parts.codes);
  if (parts.zero && parts.zero.size() == parts.codes.size())
    inlined({graph, value, x.type()}, parts.zero);
  return x;
}

} // namespace mlir::tw
