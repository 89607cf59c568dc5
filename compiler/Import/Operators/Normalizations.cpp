// Normalisations, softmax among them.

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

double epsilon(const Node &node) { return node.real("epsilon", 1e-5); }

/// An input with one value for each channel, ready to broadcast against input
/// 0.
Tensor perChannel(const Node &node, size_t position) {
  Tensor x = node.input(0);
  Tensor values = promote(node.input(position), x.type());
  if (x.rank() < 2 || values.rank() != 1)
    return values;
  return alongAxis(values, 1, x.rank());
}

struct Standardized {
  Tensor values;
  Tensor mean;
  Tensor inverseDeviation;
};

Standardized standardize(const Tensor &x, const Axes &axes, double epsilon) {
  Tensor average = mean(x, axes);
  Tensor centred = x - average;
  Tensor inverse = 1 / sqrt(mean(centred * centred, axes) + epsilon);
  return {centred * inverse, average, inverse};
}

/// Written as one scale and one shift, so that both fold into constants.
Tensor importBatchNormalization(const Node &node) {
  require(!node.flag("training_mode"), "training mode is not supported; export "
                                       "the model after calling eval()");
  Tensor scale =
      perChannel(node, 1) / sqrt(perChannel(node, 4) + epsilon(node));
  Tensor shift = perChannel(node, 2) - perChannel(node, 3) * scale;
  return node.input(0) * scale + shift;
}

Tensor importInstanceNormalization(const Node &node) {
  Tensor x = node.input(0);
  return standardize(x, x.axesFrom(2), epsilon(node)).values *
             perChannel(node, 1) +
         perChannel(node, 2);
}

/// Before opset 21 the scale and the bias have one value for each group.
Tensor importGroupNormalization(const Node &node) {
  Tensor x = node.input(0);
  int64_t groups = node.integer("num_groups");
  require(groups > 0 && x.dim(1) % groups == 0,
          "cannot divide {} channels into {} groups", x.dim(1), groups);
  Shape shape = x.shape();
  shape[1] /= groups;
  shape.insert(shape.begin() + 1, groups);
  Tensor grouped = reshape(x, shape);
  Tensor y = standardize(grouped, grouped.axesFrom(2), epsilon(node)).values;
  if (node.opset() >= 21)
    return reshape(y, x.shape()) * perChannel(node, 1) + perChannel(node, 2);
  return reshape(y * alongAxis(node.input(1), 1, y.rank()) +
                     alongAxis(node.input(2), 1, y.rank()),
                 x.shape());
}

Tensors importLayerNormalization(const Node &node) {
  Tensor x = node.input(0);
  auto [y, average, inverse] =
      standardize(x, x.axesFrom(node.integer("axis", -1)), epsilon(node));
  y = y * node.input(1);
  if (Tensor bias = node.optionalInput(2))
    y = y + bias;
  return {y, convert(average, ElementType::F32),
          convert(inverse, ElementType::F32)};
}

Tensor importLrn(const Node &node) {
  Tensor x = node.input(0);
  int64_t size = node.integer("size");
  require(size > 0, "expected a positive size, found {}", size);
  Integers before(x.rank());
  Integers after(x.rank());
  before[x.axis(1)] = (size - 1) / 2;
  after[1] = size / 2;
  Access window{pad(x * x, before, after), node.graph().loops(x.rank() + 1)};
  window.indices[1] = window.indices[1] + window.indices.back();
  window.indices.pop_back();
  Tensor base =
      node.real("bias", 1) + contract(Combiner::Sum, x.shape(), size, window) *
                                 (node.real("alpha", 1e-4) / size);
  return x * exp(log(base) * -node.real("beta", 0.75));
}

/// The input less its largest value along the axes of a softmax, and those
/// axes. Before opset 13 the axis flattens everything from it onwards.
std::pair<Tensor, Axes> shiftedLogits(const Node &node) {
  Tensor x = node.input(0);
  Axes axes = node.opset() < 13 ? x.axesFrom(node.integer("axis", 1))
                                : x.axes(node.integer("axis", -1));
  return {x - max(x, axes), axes};
}

Tensor importSoftmax(const Node &node) {
  auto [x, axes] = shiftedLogits(node);
  Tensor e = exp(x);
  return e * (1 / sum(e, axes));
}

Tensor importLogSoftmax(const Node &node) {
  auto [x, axes] = shiftedLogits(node);
  return x - log(sum(exp(x), axes));
}

} // namespace

OperatorTable normalizationOperators() {
  return {
      {"BatchNormalization", importBatchNormalization},
      {"GroupNormalization", importGroupNormalization},
      {"InstanceNormalization", importInstanceNormalization},
      {"LRN", importLrn},
      {"LayerNormalization", importLayerNormalization},
      {"LogSoftmax", importLogSoftmax},
      {"Softmax", importSoftmax},
  };
}

} // namespace mlir::tw
