// Normalisations, softmax among them.

#include "compiler/Import/Operators/Normalizations.h"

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

/// Written as one scale and one shift, so that both fold into constants.
Tensor normalizeBatch(const Node &node, const Tensor &average,
                      const Tensor &variance) {
  Tensor scale = perChannel(node, 1) / sqrt(variance + epsilon(node));
  Tensor shift = perChannel(node, 2) - average * scale;
  return node.input(0) * scale + shift;
}

/// Training mode uses the batch's own statistics, and updates the running ones.
Tensors importBatchNormalization(const Node &node) {
  if (!node.flag("training_mode"))
    return {normalizeBatch(node, perChannel(node, 3), perChannel(node, 4))};
  Tensor x = node.input(0);
  Axes axes = x.axesFrom(0);
  llvm::erase(axes, 1);
  Tensor average = mean(x, axes);
  Tensor centred = x - average;
  Tensor variance = mean(centred * centred, axes);
  double momentum = node.real("momentum", 0.9);
  auto update = [&](const Tensor &running, const Tensor &current) {
    return running * momentum +
           promote(reshape(current, running.shape()), running.type()) *
               (1 - momentum);
  };
  return {normalizeBatch(node, average, variance),
          update(node.input(3), average), update(node.input(4), variance)};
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
  Tensor grouped = splitAxis(x, x.axis(1), node.integer("num_groups"));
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
  Access window{padAxis(x * x, 1, (size - 1) / 2, size / 2),
                node.graph().loops(x.rank() + 1)};
  window.indices[1] = window.indices[1] + window.indices.back();
  window.indices.pop_back();
  Tensor base = node.real("bias", 1) +
                contract(Combiner::Sum, x.shape(), {size}, window) *
                    (node.real("alpha", 1e-4) / size);
  return x * exp(log(base) * -node.real("beta", 0.75));
}

Tensors importRmsNormalization(const Node &node) {
  Tensor x = node.input(0);
  Tensor scale = node.input(1);
  auto [y, none, inverse] = standardize(x, x.axesFrom(node.integer("axis", -1)),
                                        epsilon(node), /*centres=*/false);
  return {promote(y, scale.type()) * scale, convert(inverse, ElementType::F32)};
}

Tensor importLpNormalization(const Node &node) {
  Tensor x = node.input(0);
  Tensor length =
      norm(x, x.axis(node.integer("axis", -1)), node.integer("p", 2));
  return x / where(equal(length, 0), 1, length);
}

Tensor importMeanVarianceNormalization(const Node &node) {
  Tensor x = node.input(0);
  Axes axes = x.axes(node.integers("axes", Integers{0, 2, 3}));
  Tensor centred = x - mean(x, axes);
  return centred / (sqrt(mean(centred * centred, axes)) + 1e-9);
}

/// Before opset 13 the axis flattens everything from it onwards.
Axes softmaxAxes(const Node &node) {
  Tensor x = node.input(0);
  return node.opset() < 13 ? x.axesFrom(node.integer("axis", 1))
                           : x.axes(node.integer("axis", -1));
}

Tensor importSoftmax(const Node &node) {
  return softmax(node.input(0), softmaxAxes(node));
}

Tensor importLogSoftmax(const Node &node) {
  return logSoftmax(node.input(0), softmaxAxes(node));
}

Tensor importHardmax(const Node &node) {
  Tensor x = node.input(0);
  Axes axes = softmaxAxes(node);
  int64_t axis = x.axis(axes.empty() ? x.rank() : axes.front());
  for (size_t joined = 1; joined < axes.size(); ++joined)
    x = joinAxes(x, axis);
  Tensor isFirstLargest = equal(positionOf(Combiner::Max, x, axis),
                                positionsAlong(x, axis, {}, ElementType::I64));
  return reshape(promote(isFirstLargest, x.type()), node.input(0).shape());
}

} // namespace

Standardized standardize(const Tensor &x, const Axes &axes, double epsilon,
                         bool centres) {
  Tensor average = centres ? mean(x, axes) : Tensor();
  Tensor centred = centres ? x - average : x;
  Tensor inverse = 1 / sqrt(mean(centred * centred, axes) + epsilon);
  return {centred * inverse, average, inverse};
}

OperatorTable normalizationOperators() {
  return {
      {"BatchNormalization", importBatchNormalization},
      {"GroupNormalization", importGroupNormalization},
      {"Hardmax", importHardmax},
      {"InstanceNormalization", importInstanceNormalization},
      {"LRN", importLrn},
      {"LayerNormalization", importLayerNormalization},
      {"LogSoftmax", importLogSoftmax},
      {"LpNormalization", importLpNormalization},
      {"MeanVarianceNormalization", importMeanVarianceNormalization},
      {"RMSNormalization", importRmsNormalization},
      {"SimplifiedLayerNormalization", importRmsNormalization},
      {"Softmax", importSoftmax},
  };
}

} // namespace mlir::tw
