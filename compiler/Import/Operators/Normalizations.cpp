// Normalisations, softmax among them.

#include "compiler/Import/Operators/Normalizations.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Graph/TensorOps.h"

namespace mlir::tw {
namespace {

/// An image with fewer positions is standardised sooner by one kernel.
constexpr int64_t manyPositions = 512;
/// A longer line of an image is summed in parts of this many elements.
constexpr int64_t longestLine = 512;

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

Extent positionsOf(const Tensor &image) {
  return productOf(ArrayRef<Extent>(image.shape()).drop_front(2));
}

/// Whether `tensor` is an input, or a few elementwise steps from inputs.
bool liesAsInputsDo(Value tensor, int steps = 8) {
  Operation *op = beforeReshapes(tensor).getDefiningOp();
  if (!op || op->hasTrait<OpTrait::ConstantLike>())
    return true;
  return steps > 0 && isa<linalg::GenericOp>(op) && !isReduction(op) &&
         !isView(op) && llvm::all_of(tensorsReadBy(op), [&](Value read) {
           return elementsOf(read) != elementsOf(tensor) ||
                  liesAsInputsDo(read, steps - 1);
         });
}

/// One kernel takes a group of channels at a time. That suits an input, but
/// between kernels channels are innermost, so a group is a thin column of
/// memory.
bool isSummedByLines(const Tensor &image) {
  return image.rank() > 2 && !image.isEmpty() && image.extent(1).isFixed() &&
         !liesAsInputsDo(image.value()) &&
         positionsOf(image).typical() >= manyPositions;
}

/// For each channel, the mean of its group. The lines of each channel are
/// summed first, which reads an image in order whatever its layout.
Tensor meanOfGroups(const Tensor &image, const Extent &groups) {
  Axes sides = image.axesFrom(2);
  int64_t axis = std::ranges::max(llvm::reverse(sides), {}, [&](int64_t side) {
    return image.extent(side).typical();
  });
  Tensor lines = image.extent(axis).typical() > longestLine
                     ? sum(grouped(image, axis, longestLine, 0), axis + 1)
                     : sum(image, axis);
  lines = unsqueeze(splitAxis(lines, 1, groups), 2);
  Extent members = lines.extent(3);
  Shape repeated = lines.shape();
  repeated[2] = members;
  Shape channels{image.extent(0), image.extent(1)};
  channels.resize(image.rank(), 1);
  return reshape(sum(broadcast(lines, repeated), lines.axesFrom(3)), channels) /
         (members * positionsOf(image));
}

/// Keeps a statistic in f32 under --precision f16.
Tensor keptWide(const Tensor &x) {
  x.value().getDefiningOp()->setAttr(exactAttrName,
                                     x.graph().builder.getUnitAttr());
  return x;
}

/// PyTorch exports a group normalisation as an instance normalisation of the
/// image with each group reshaped into one channel.
Tensor beforeGrouping(const Tensor &x) {
  Tensor image(x.graph(), beforeReshapes(x.value()), x.type());
  bool isGrouped = x.rank() == 3 && image.rank() >= 3 && !x.isEmpty() &&
                   image.extent(0) == x.extent(0) && x.extent(1).isFixed() &&
                   image.extent(1).isFixed() && image.dim(1) % x.dim(1) == 0 &&
                   image.elements() == x.elements();
  return isGrouped ? image : x;
}

Tensor importInstanceNormalization(const Node &node) {
  Tensor x = node.input(0);
  Tensor image = beforeGrouping(x);
  auto hasOneForEachChannel = [&](size_t position) {
    return node.input(position).shape() == Shape{x.extent(1)};
  };
  if (!isSummedByLines(image) || !hasOneForEachChannel(1) ||
      !hasOneForEachChannel(2))
    return standardize(x, x.axesFrom(2), epsilon(node)).values *
               perChannel(node, 1) +
           perChannel(node, 2);
  int64_t groups = x.dim(1);
  auto perGroup = [&](size_t position) {
    Tensor values = promote(node.input(position), x.type());
    return alongAxis(repeat(values, 0, image.dim(1) / groups), 1, image.rank());
  };
  Tensor y = standardizeGroups(image, groups, epsilon(node));
  return reshape(y * perGroup(1) + perGroup(2), x.shape());
}

/// Before opset 21 the scale and the bias have one value for each group.
Tensor importGroupNormalization(const Node &node) {
  Tensor x = node.input(0);
  int64_t groups = node.integer("num_groups");
  Tensor y = standardizeGroups(x, groups, epsilon(node));
  if (node.opset() >= 21)
    return y * perChannel(node, 1) + perChannel(node, 2);
  y = splitAxis(y, 1, groups);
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

Tensor standardizeGroups(const Tensor &image, const Extent &groups,
                         double epsilon) {
  Tensor split = splitAxis(image, image.axis(1), groups);
  if (isSummedByLines(image)) {
    Tensor average = keptWide(meanOfGroups(image, groups));
    Tensor centred = inlined(image - average, average);
    return centred * keptWide(1 / sqrt(meanOfGroups(centred * centred, groups) +
                                       epsilon));
  }
  return reshape(standardize(split, split.axesFrom(2), epsilon).values,
                 image.shape());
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
