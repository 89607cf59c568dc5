// Random operators. An element's bits are Threefry-2x32-20 of its position
// under the node's key, so they are the same on every device and in any order.

#include "compiler/Import/Operators/Operators.h"

#include <numbers>

namespace mlir::tw {
namespace {

using namespace arith;
using enum ElementType;

/// The first word of the cipher's result for a counter of two words.
Value threefry(ImplicitLocOpBuilder &b, Value x, Value y, Value k0, Value k1) {
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int rounds = 20;
  constexpr int64_t parity = 0x1BD11BDA;
  auto number = [&](int64_t value) {
    return ConstantIntOp::create(b, value, 32);
  };
  std::array<Value, 3> keys{
      k0, k1, XOrIOp::create(b, XOrIOp::create(b, k0, k1), number(parity))};
  for (int round = 0;; ++round) {
    if (int turn = round / 4; round % 4 == 0) {
      x = AddIOp::create(b, x, keys[turn % 3]);
      if (round == rounds)
        return x;
      y = AddIOp::create(b, AddIOp::create(b, y, keys[(turn + 1) % 3]),
                         number(turn));
    }
    int bits = rotations[round % rotations.size()];
    x = AddIOp::create(b, x, y);
    Value high = ShLIOp::create(b, y, number(bits));
    y = XOrIOp::create(
        b, x, OrIOp::create(b, high, ShRUIOp::create(b, y, number(32 - bits))));
  }
}

class Stream {
public:
  Stream(const Node &node, const Shape &shape, std::optional<int64_t> seed)
      : key(randomKey(node.graph(), seed)),
        positions(reshape(promote(iota(node.graph(), elementsIn(shape)), U32),
                          shape)) {}
  Stream(const Node &node, const Shape &shape)
      : Stream(node, shape,
               node.has("seed")
                   ? std::optional(std::bit_cast<int64_t>(node.real("seed")))
                   : std::nullopt) {}

  /// F32 multiples of 2^-24, from 0 up to 1.
  Tensor uniform() {
    Graph &graph = key.graph();
    auto word = [&](int64_t which) {
      return squeeze(slice(key, 0, which, 1), 0);
    };
    Tensor bits = elementwise(
        U32, {positions, graph.scalar(U32, draws++), word(0), word(1)},
        [](ImplicitLocOpBuilder &b, ValueRange v) {
          return threefry(b, v[0], v[1], v[2], v[3]);
        });
    return promote(promote(bits >> graph.scalar(U32, 8), I32), F32) * 0x1p-24;
  }

  /// By the method of Box and Muller.
  Tensor normal() {
    Tensor radius = sqrt(-2 * log(1 - uniform()));
    return radius *
           floatOp<math::CosOp>((uniform() - 0.5) * (2 * std::numbers::pi));
  }

private:
  Tensor key;
  Tensor positions;
  int draws = 0;
};

/// Without an input, the shape is an attribute.
Operator distribution(bool isNormal) {
  return [=](const Node &node) {
    Tensor like = node.optionalInput(0);
    ElementType type = typeAttribute(node, "dtype", like ? like.type() : F32);
    require(isFloat(type), "expected a type of floats, found {}", spell(type));
    Stream stream(node, like ? like.shape() : asShape(node.integers("shape")));
    double low = node.real(isNormal ? "mean" : "low", 0);
    return convert(
        low + (isNormal ? stream.normal() * node.real("scale", 1)
                        : stream.uniform() * (node.real("high", 1) - low)),
        type);
  };
}

Tensor importBernoulli(const Node &node) {
  Tensor chances = node.input(0);
  return convert(
      less(Stream(node, chances.shape()).uniform(), promote(chances, F32)),
      typeAttribute(node, "dtype", chances.type()));
}

Tensor importMultinomial(const Node &node) {
  Tensor x = promote(node.input(0), F32);
  require(x.rank() == 2, "expected a matrix, found {}", spell(x.shape()));
  Tensor weights = unsqueeze(exp(x - max(x, 1)), 1);
  Tensor totals = scan(Combiner::Sum, weights, 2);
  Tensor draws =
      Stream(node, {x.extent(0), node.integer("sample_size", 1), 1}).uniform();
  // Rounding must not let a class of no chance win.
  Tensor isPast =
      less(draws * max(where(less(0, weights), totals, 0), 2), totals) &
      less(0, weights);
  Tensor classes =
      min(where(isPast, positionsAlong(totals, 2), x.extent(1) - 1), 2);
  return convert(squeeze(classes, 2), typeAttribute(node, "dtype", I32));
}

/// Only in training mode does it drop anything.
Tensors importDropout(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  Tensor training = node.optionalInput(2);
  Tensor ratio = node.optionalInput(1) ? promote(node.input(1), F32)
                                       : graph.scalar(F32, 0.5);
  if (!training || (training.isKnown() && soleInteger(training) == 0) ||
      (ratio.isKnown() && soleReal(ratio) == 0))
    return {x, broadcast(graph.scalar(node.opset() < 10 ? x.type() : Bool, 1),
                         x.shape())};
  ratio = where(reshape(training, {}), reshape(ratio, {}), 0);
  Stream stream(node, x.shape(),
                node.has("seed") ? std::optional(node.integer("seed"))
                                 : std::nullopt);
  Tensor keeps = lessEqual(ratio, stream.uniform());
  return {where(keeps, x * promote(1 / (1 - ratio), x.type()), 0), keeps};
}

} // namespace

OperatorTable randomOperators() {
  return {
      {"Bernoulli", importBernoulli},
      {"Dropout", importDropout},
      {"Multinomial", importMultinomial},
      {"RandomNormal", distribution(true)},
      {"RandomNormalLike", distribution(true)},
      {"RandomUniform", distribution(false)},
      {"RandomUniformLike", distribution(false)},
  };
}

} // namespace mlir::tw
