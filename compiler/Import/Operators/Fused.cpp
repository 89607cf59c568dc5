// What ONNX Runtime's optimiser makes of activations, products and
// normalisations. The graph passes fuse their parts again.

#include "compiler/Import/Operators/Activations.h"
#include "compiler/Import/Operators/Normalizations.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// Unless that input is absent.
Tensor plus(const Tensor &x, const Node &node, size_t position) {
  Tensor y = node.optionalInput(position);
  return y ? x + promote(y, x.type()) : x;
}

Tensor importBiasSplitGelu(const Node &node) {
  Tensor halves = plus(node.input(0), node, 1);
  int64_t axis = halves.axis(-1);
  int64_t half = halves.dim(axis) / 2;
  return slice(halves, axis, 0, half) * gelu(slice(halves, axis, half, half));
}

Tensor activated(const Node &node, const Tensor &x, Reals parameters) {
  std::string name = node.has("activation") ? node.text("activation") : "";
  parameters.resize(2);
  auto [alpha, beta] = std::pair(parameters[0], parameters[1]);
  if (name == "LeakyRelu")
    return leaky(x, alpha);
  if (name == "Clip")
    return clamp(x, alpha, beta);
  if (name == "HardSigmoid")
    return hardSigmoid(x, alpha, beta);
  if (name == "Elu")
    return elu(x, alpha);
  if (name == "ThresholdedRelu")
    return thresholded(x, alpha);
  if (name == "ScaledTanh")
    return tanh(x * beta) * alpha;
  if (name == "ParametricSoftplus")
    return softplus(x * beta) * alpha;
  if (name == "Selu")
    return elu(x, alpha) * node.real("activation_gamma");
  require(llvm::is_contained({"", "Relu", "Sigmoid", "Tanh", "HardSwish",
                              "Softplus", "Softsign"},
                             name),
          "the activation '{}' is not supported", name);
  return name.empty() ? x : as(name, node.with({x}));
}

Tensor importFusedConv(const Node &node) {
  return activated(node, plus(as("Conv", node), node, 3),
                   node.reals("activation_params", Reals()));
}

Tensor importNhwcConv(const Node &node) {
  auto channelsFirst = [&](size_t position) {
    return transpose(node.input(position), {0, 3, 1, 2});
  };
  return transpose(as("Conv", node.with({channelsFirst(0), channelsFirst(1),
                                         node.optionalInput(2)})),
                   {0, 2, 3, 1});
}

Tensor importFusedGemm(const Node &node) {
  return activated(
      node, as("Gemm", node),
      {node.real("activation_alpha", 0), node.real("activation_beta", 0)});
}

/// A transposed batch comes after the rows, and not before them.
Tensor importFusedMatMul(const Node &node) {
  auto factor = [&](size_t position, const std::string &letter) {
    Tensor x = node.input(position);
    if (node.flag("transBatch" + letter)) {
      Axes order = x.axesFrom(0);
      std::rotate(order.begin(), order.begin() + 1, order.begin() + x.axis(-1));
      x = transpose(x, order);
    }
    return node.flag("trans" + letter) && x.rank() > 1 ? swapAxes(x, -2, -1)
                                                       : x;
  };
  Tensor a = factor(0, "A");
  Tensor y = matmul(a, factor(1, "B"));
  return node.real("alpha", 1) == 1 ? y : y * node.real("alpha");
}

/// Over the last axis. The scale is input `position`, and a shift follows it if
/// the values are centred.
Standardized normalized(const Node &node, const Tensor &x, size_t position,
                        bool centres = true) {
  Standardized y =
      standardize(x, {x.axis(-1)}, node.real("epsilon", 1e-12), centres);
  y.values = y.values * promote(node.input(position), x.type());
  if (centres)
    y.values = plus(y.values, node, position + 1);
  return y;
}

Operator skipNormalization(bool centres) {
  return [=](const Node &node) {
    Tensor total = plus(node.input(0) + node.input(1), node, centres ? 4 : 3);
    auto [y, average, inverse] = normalized(node, total, 2, centres);
    return Tensors{y, convert(centres ? average : inverse * 0, F32),
                   convert(inverse, F32), total};
  };
}

Tensors importEmbedLayerNormalization(const Node &node) {
  Graph &graph = node.graph();
  Tensor ids = node.input(0);
  auto embed = [&](size_t position, const Tensor &indices) {
    Tensor table = node.input(position);
    return gather(table, checkedWithin(indices, 0, table.extent(0) - 1), 0);
  };
  Tensor total =
      embed(2, ids) + (node.optionalInput(8)
                           ? embed(3, node.input(8))
                           : slice(node.input(3), 0, 0, ids.extent(1)));
  if (node.optionalInput(1) && node.optionalInput(4))
    total = total + embed(4, node.input(1));
  Tensor mask = node.optionalInput(7);
  Tensor lengths = mask ? squeeze(sum(promote(equal(mask, 1), I32), 1), 1)
                        : broadcast(graph.scalar(I32, 0), ids.extent(0));
  return {normalized(node, total, 5).values, lengths, total};
}

Tensor normalizeGroups(const Node &node, const Tensor &input) {
  require(input.rank() == 4, "expected four dimensions, found {}",
          spell(input.shape()));
  bool isLast = node.flag("channels_last", true);
  Tensor x = isLast ? transpose(input, {0, 3, 1, 2}) : input;
  auto perChannel = [&](size_t position) {
    return alongAxis(promote(node.input(position), x.type()), 1, 4);
  };
  Tensor y =
      standardizeGroups(x, node.integer("groups"), node.real("epsilon", 1e-5)) *
          perChannel(1) +
      perChannel(2);
  y = node.flag("activation") ? y * sigmoid(y) : y;
  return isLast ? transpose(y, {0, 2, 3, 1}) : y;
}

Tensors importSkipGroupNorm(const Node &node) {
  Tensor skip = node.input(3);
  if (skip.rank() == 2)
    skip = unsqueeze(unsqueeze(skip, 1), 1);
  Tensor total = plus(node.input(0) + skip, node, 4);
  return {normalizeGroups(node, total), total};
}

} // namespace

OperatorTable fusedOperators() {
  using N = const Node &;
  return {
      {"com.microsoft::BiasAdd",
       [](N node) { return plus(plus(node.input(0), node, 1), node, 2); }},
      {"com.microsoft::BiasGelu",
       [](N node) { return gelu(plus(node.input(0), node, 1)); }},
      {"com.microsoft::BiasSplitGelu", importBiasSplitGelu},
      {"com.microsoft::EmbedLayerNormalization", importEmbedLayerNormalization},
      {"com.microsoft::FastGelu",
       [](N node) { return fastGelu(plus(node.input(0), node, 1)); }},
      {"com.microsoft::FusedConv", importFusedConv},
      {"com.microsoft::FusedGemm", importFusedGemm},
      {"com.microsoft::FusedMatMul", importFusedMatMul},
      {"com.microsoft::Gelu", [](N node) { return gelu(node.input(0)); }},
      {"com.microsoft::GroupNorm",
       [](N node) { return normalizeGroups(node, node.input(0)); }},
      {"com.microsoft::NhwcConv", importNhwcConv},
      {"com.microsoft::QuickGelu",
       [](N node) {
         return node.input(0) *
                sigmoid(node.input(0) * node.real("alpha", 1.702));
       }},
      {"com.microsoft::SkipGroupNorm", importSkipGroupNorm},
      {"com.microsoft::SkipLayerNormalization", skipNormalization(true)},
      {"com.microsoft::SkipSimplifiedLayerNormalization",
       skipNormalization(false)},
  };
}

} // namespace mlir::tw
