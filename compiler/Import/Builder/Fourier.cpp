// A short transform is a product with a matrix. A long one is split into short
// ones, as by Cooley and Tukey, and a length with no small factor becomes a
// convolution, as by Bluestein. An open length is a product with a matrix that
// each run computes.

#include "compiler/Import/Builder/Fourier.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"

#include <complex>
#include <numbers>

namespace mlir::tw {
namespace {

using Complex = std::complex<double>;

constexpr double fullTurn = 2 * std::numbers::pi;
constexpr int64_t maxMatrixElements = 1 << 18;
constexpr int64_t maxRadix = 64;
constexpr int64_t maxSignalLength = 1 << 22;

/// The `power`th power of the first root of one of that `order`.
Complex root(int64_t power, int64_t order) {
  return std::polar(1.0, fullTurn * double(power % order) / double(order));
}

/// A constant of `shape`, and a further axis for the two parts.
Tensor tableOf(const Tensor &like, Shape shape,
               function_ref<Complex(int64_t)> element) {
  SmallVector<double> values;
  for (int64_t position : llvm::seq(productOf(shape).fixed())) {
    Complex value = element(position);
    values.append({value.real(), value.imag()});
  }
  shape.push_back(2);
  return like.graph().reals(shape, values, like.type());
}

Tensor part(const Tensor &x, int64_t which) {
  return slice(x, x.rank() - 1, which, 1);
}

Tensor times(const Tensor &x, const Tensor &factor) {
  if (x.extent(-1) == 1)
    return x * factor;
  Tensor signs = x.graph().reals({2}, {-1, 1}, x.type());
  return x * part(factor, 0) +
         slice(x, x.rank() - 1, 1, 2, -1) * (part(factor, 1) * signs);
}

/// `roots` is inputs x outputs x 2.
Tensor multiplied(const Tensor &x, const Tensor &roots) {
  int64_t axis = x.rank() - 2;
  Tensor matrix = unsqueeze(roots, 1);
  if (x.extent(-1) == 2)
    matrix =
        concat({matrix, concat({-part(matrix, 1), part(matrix, 0)}, 3)}, 1);
  Shape shape = x.shape();
  shape[axis] = roots.extent(1);
  shape.back() = 2;
  return reshape(matmul(joinAxes(x, axis), joinAxes(joinAxes(matrix, 2), 0)),
                 shape);
}

/// The first `outputs` sums of x[j] times root(sign * j * k, length).
Tensor sums(const Tensor &x, int64_t length, int64_t outputs, int sign);

Tensor sumsByFactors(const Tensor &x, int64_t first, int64_t second, int sign) {
  int64_t axis = x.rank() - 2;
  Tensor columns = swapAxes(splitAxis(x, axis, first), axis, axis + 1);
  Tensor turned =
      times(sums(columns, first, first, sign),
            tableOf(x, {second, first}, [&](int64_t at) {
              return root(sign * (at / first) * (at % first), first * second);
            }));
  Tensor rows = sums(swapAxes(turned, axis, axis + 1), second, second, sign);
  return joinAxes(swapAxes(rows, axis, axis + 1), axis);
}

Tensor sumsByConvolution(const Tensor &x, int64_t length, int sign) {
  int64_t axis = x.rank() - 2;
  auto padded = int64_t(llvm::PowerOf2Ceil(2 * length - 1));
  auto chirp = [&](int64_t j) { return root(sign * j * j, 2 * length); };
  Tensor chirps = tableOf(x, {length}, chirp);
  Tensor filter = tableOf(x, {padded}, [&](int64_t j) {
    int64_t distance = std::min(j, padded - j);
    return distance < length ? std::conj(chirp(distance)) / double(padded) : 0;
  });
  Tensor spectrum = times(sums(times(x, chirps), padded, padded, -1),
                          sums(filter, padded, padded, -1));
  return times(slice(sums(spectrum, padded, padded, 1), axis, 0, length),
               chirps);
}

Tensor sums(const Tensor &x, int64_t length, int64_t outputs, int sign) {
  int64_t axis = x.rank() - 2;
  int64_t inputs = x.dim(axis);
  if (inputs * x.dim(-1) * outputs * 2 <= maxMatrixElements &&
      (length <= maxRadix || x.dim(-1) == 1 || length % 2 == 1))
    return multiplied(x, tableOf(x, {inputs, outputs}, [&](int64_t at) {
                        return root(sign * (at / outputs) * (at % outputs),
                                    length);
                      }));
  int64_t radix = std::min(maxRadix, int64_t(std::sqrt(length)));
  while (length % radix != 0)
    --radix;
  // Leading axes would soon be too many.
  Shape shape = x.shape();
  Tensor flat = reshape(
      padAxis(x, axis, 0, length - inputs),
      {productOf(ArrayRef(shape).take_front(axis)), length, shape.back()});
  shape[axis] = length;
  shape.back() = 2;
  Tensor y = radix > 1 ? sumsByFactors(flat, radix, length / radix, sign)
                       : sumsByConvolution(flat, length, sign);
  return slice(reshape(y, shape), axis, 0, outputs);
}

Tensor sumsOfOpenLength(const Tensor &x, const Extent &length,
                        const Extent &outputs, int sign) {
  Graph &graph = x.graph();
  Tensor powers =
      unsqueeze(iota(graph, x.extent(-2)), 1) * iota(graph, outputs) % length;
  // Whole quarter turns are exact.
  Tensor quarters = (powers * 4 + length.floorDiv(2)) / length;
  Tensor angles = promote(powers * 4 - quarters * length, x.type()) / length *
                  (fullTurn / 4);
  auto cosine = [&](const Tensor &turns) {
    Tensor size = where(equal(turns & 1, 0), floatOp<math::CosOp>(angles),
                        -floatOp<math::SinOp>(angles));
    return unsqueeze(where(equal(turns & 2, 0), size, -size), 2);
  };
  return multiplied(x,
                    concat({cosine(quarters), cosine(quarters + 3) * sign}, 2));
}

} // namespace

Tensor transformed(const Tensor &signal, const Transform &transform) {
  const auto &[length, inverse, onesided] = transform;
  Graph &graph = signal.graph();
  int64_t axis = signal.axis(-2);
  require(signal.dim(-1) == 1 || signal.dim(-1) == 2,
          "expected a last dimension of 1 or 2, found {}",
          spell(signal.shape()));
  require(graph.needAtMost(1, length, "it cannot transform {1} points") &&
              length.lowest() <= maxSignalLength,
          "expected a transform of 1 to {} points, found {}", maxSignalLength,
          length);
  Extent half = length.floorDiv(2) + 1;
  Tensor x =
      sliceUnchecked(signal, axis, 0,
                     graph.facts.min(signal.extent(axis),
                                     onesided && inverse ? half : length));
  if (onesided && inverse) {
    Tensor bins = positionsAlong(x, axis);
    x = where(less(0, bins) & less(bins * 2, length), x * 2, x);
  }
  Extent outputs = onesided && !inverse ? half : length;
  int sign = inverse ? 1 : -1;
  Tensor y = length.isFixed() && x.extent(axis).isFixed()
                 ? sums(x, length.fixed(), outputs.fixed(), sign)
                 : sumsOfOpenLength(x, length, outputs, sign);
  if (!inverse)
    return y;
  return (onesided ? part(y, 0) : y) / length;
}

} // namespace mlir::tw
