// Fourier transforms, and the windows and filter banks that go with them. The
// last axis of a signal holds a real part, and perhaps an imaginary one.

#include "compiler/Import/Operators/Operators.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace mlir::tw {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

/// A transform is a product with a matrix, whose size is its length squared.
constexpr int64_t maxTransformLength = 4096;

struct Transform {
  int64_t length = 0;
  bool inverse = false;
  /// The spectrum is the first half of one that is conjugate-symmetric.
  bool onesided = false;

  int64_t half() const { return length / 2 + 1; }
  int64_t inputs() const { return onesided && inverse ? half() : length; }
  int64_t outputs() const { return onesided && !inverse ? half() : length; }
  int64_t outputParts() const { return onesided && inverse ? 1 : 2; }

  std::complex<double> coefficient(int64_t input, int64_t output) const {
    double angle = fullTurn * (input * output % length) / length;
    if (!inverse)
      return std::polar(1.0, -angle);
    bool hasMirror = onesided && input > 0 && 2 * input < length;
    return std::polar((hasMirror ? 2.0 : 1.0) / length, angle);
  }
};

/// Along the last axis but one, which is cut or padded with zeros to suit.
Tensor transformed(Tensor x, const Transform &transform) {
  int64_t axis = x.axis(-2);
  int64_t parts = x.dim(-1);
  require(parts == 1 || parts == 2,
          "expected a last dimension of 1 or 2, found {}", spell(x.shape()));
  require(transform.length > 0 && transform.length <= maxTransformLength,
          "expected a transform of 1 to {} points, found {}",
          maxTransformLength, transform.length);
  x = slice(x, axis, 0, std::min(x.dim(axis), transform.inputs()));
  Reals matrix;
  for (int64_t row : llvm::seq(x.dim(axis) * parts)) {
    std::complex<double> unit(row % parts == 0, row % parts == 1);
    for (int64_t output : llvm::seq(transform.outputs())) {
      std::complex<double> value =
          unit * transform.coefficient(row / parts, output);
      matrix.push_back(value.real());
      if (transform.outputParts() == 2)
        matrix.push_back(value.imag());
    }
  }
  Shape shape{x.dim(axis) * parts,
              transform.outputs() * transform.outputParts()};
  return splitAxis(
      matmul(joinAxes(x, axis), x.graph().reals(shape, matrix, x.type())), axis,
      transform.outputs());
}

/// Before opset 20 the axis is an attribute, with another default.
Tensor importDft(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.opset() < 20 ? node.integer("axis", 1) : -2;
  if (Tensor given = node.optionalInput(2))
    axis = soleInteger(given);
  require(x.axis(axis) != x.axis(-1),
          "cannot transform along the last axis, which holds the parts of a "
          "complex number");
  Transform transform{x.dim(axis), node.flag("inverse"), node.flag("onesided")};
  if (Tensor length = node.optionalInput(1))
    transform.length = soleInteger(length);
  else if (transform.inverse && transform.onesided)
    transform.length = 2 * (x.dim(axis) - 1);
  return swapAxes(transformed(swapAxes(x, axis, -2), transform), axis, -2);
}

Tensor importStft(const Node &node) {
  Tensor x = node.input(0);
  require(x.rank() == 3, "expected three dimensions, found {}",
          spell(x.shape()));
  int64_t step = soleInteger(node.input(1));
  Tensor window = node.optionalInput(2);
  Tensor given = node.optionalInput(3);
  int64_t length = given    ? soleInteger(given)
                   : window ? window.size()
                            : x.dim(1);
  require(step > 0 && step <= maxTensorElements && length > 0 &&
              node.graph().needAtMost(
                  length, x.extent(1),
                  "its window needs a dimension of at least {0}, but has {1}"),
          "cannot take frames of {} at steps of {} from {} samples", length,
          step, x.extent(1));
  SmallVector<AffineExpr> at = node.graph().loops(4);
  Tensor frames =
      view({x, {at[0], at[1] * step + at[2], at[3]}},
           {x.extent(0),
            node.graph().asExtent((x.extent(1) - length).floorDiv(step) + 1),
            length, x.dim(2)});
  if (window)
    frames = frames * reshape(window, {length, 1});
  return transformed(
      frames, {.length = length, .onesided = node.flag("onesided", true)});
}

Tensor tableOf(const Node &node, ArrayRef<int64_t> shape, const Reals &values) {
  return convert(node.graph().reals(asShape(shape), values, ElementType::F64),
                 typeAttribute(node, "output_datatype", ElementType::F32));
}

/// A window that is a constant and two harmonics.
Operator cosineWindow(double constant, double first, double second) {
  return [=](const Node &node) {
    int64_t size = tableSize(soleInteger(node.input(0)));
    int64_t period = node.flag("periodic", true) ? size : size - 1;
    Reals values;
    for (int64_t position : llvm::seq(size)) {
      double angle = fullTurn * position / period;
      values.push_back(constant - first * std::cos(angle) +
                       second * std::cos(2 * angle));
    }
    return tableOf(node, size, values);
  };
}

/// Triangular filters, whose corners are evenly spaced in mels and then rounded
/// down to bins.
Tensor importMelWeightMatrix(const Node &node) {
  int64_t filters = tableSize(soleInteger(node.input(0)));
  int64_t length = tableSize(soleInteger(node.input(1)));
  double rate = soleReal(node.input(2));
  auto mels = [&](size_t position) {
    return std::log10(1 + soleReal(node.input(position)) / 700);
  };
  double low = mels(3);
  double step = (mels(4) - low) / (filters + 2);
  Reals corners;
  for (int64_t corner : llvm::seq(filters + 2))
    corners.push_back(std::floor(
        (length + 1) * 700 * (std::pow(10, low + corner * step) - 1) / rate));

  Integers shape{length / 2 + 1, filters};
  Reals weights(tableSize(shape));
  for (auto [position, weight] : llvm::enumerate(weights)) {
    int64_t bin = int64_t(position) / filters;
    ArrayRef<double> corner = ArrayRef(corners).slice(position % filters, 3);
    double foot = bin < corner[1] ? corner[0] : corner[2];
    weight = bin == corner[1] ? 1
             : bin > corner[0] && bin < corner[2]
                 ? (bin - foot) / (corner[1] - foot)
                 : 0;
  }
  return tableOf(node, shape, weights);
}

} // namespace

OperatorTable signalOperators() {
  return {
      {"BlackmanWindow", cosineWindow(0.42, 0.5, 0.08)},
      {"DFT", importDft},
      {"HammingWindow", cosineWindow(25.0 / 46, 21.0 / 46, 0)},
      {"HannWindow", cosineWindow(0.5, 0.5, 0)},
      {"MelWeightMatrix", importMelWeightMatrix},
      {"STFT", importStft},
  };
}

} // namespace mlir::tw
