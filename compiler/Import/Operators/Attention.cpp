// Attention, its linear form, and rotary position embeddings.

#include "compiler/Import/Operators/Attention.h"

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Operators/Operators.h"

#include <cmath>

namespace mlir::tw {
namespace {

/// The attribute `heads` is needed only for an input of three dimensions.
Tensor byHeads(const Node &node, const Tensor &x, StringRef heads) {
  return byHead(x, x.rank() == 3 ? node.integer(heads) : 0);
}

/// The keys or the values, after those of the past.
Tensor withPast(const Node &node, size_t position, size_t pastPosition) {
  Tensor x = byHeads(node, node.input(position), "kv_num_heads");
  Tensor past = node.optionalInput(pastPosition);
  return past ? concat({past, x}, 2) : x;
}

/// `scores` may also have a batch or heads of one, to be broadcast.
Tensor masked(const Node &node, Tensor scores) {
  Shape shape = scores.shape();
  if (Tensor mask = node.optionalInput(3)) {
    // Keys past the end of a short mask are hidden. Before opset 24, a mask of
    // one key broadcasts instead.
    Graph &graph = node.graph();
    Extent missing =
        node.opset() < 24 && (mask.extent(-1) == 1 ||
                              graph.open.mayStretch(mask.extent(-1), shape[3]))
            ? 0
            : graph.facts.max(shape[3] - mask.extent(-1), 0);
    if (!missing.isFixed())
      graph.needAtMost(mask.extent(-1), shape[3],
                       "its mask has {0} keys, but there are {1}");
    scores = mask.type() == ElementType::Bool
                 ? where(padAxis(mask, -1, 0, missing), scores, -infinity)
                 : scores + padAxis(promote(mask, scores.type()), -1, 0,
                                    missing, -infinity);
  }
  Tensor keys = positionsAlong(scores, 3);
  Tensor lengths = node.optionalInput(6);
  if (lengths) {
    lengths = alongAxis(
        convert(checkedWithin(lengths, 0, shape[3], "lengths"), keys.type()), 0,
        4);
    scores = where(less(keys, lengths), scores, -infinity);
  }
  if (!node.flag("is_causal"))
    return scores;
  // The queries follow the past, or are the last of a cache's valid positions.
  Tensor past = node.optionalInput(4);
  Operand first = lengths ? Operand(lengths - shape[2])
                          : Operand(past ? past.extent(2) : 0);
  return where(lessEqual(keys, positionsAlong(scores, 2) + first), scores,
               -infinity);
}

/// `rows`, with zeros for each query that sees no key. That is read from the
/// masks alone, so a NaN in the data stays one.
Tensor withoutBlindRows(const Node &node, const Tensor &scores,
                        const Tensor &rows) {
  if (!node.optionalInput(3) && !node.optionalInput(6))
    return rows;
  Tensor bias =
      masked(node, broadcast(node.graph().scalar(scores.type(), 0),
                             {1, 1, scores.extent(2), scores.extent(3)}));
  return where(equal(max(bias, 3), -infinity), 0, rows);
}

Tensors importAttention(const Node &node) {
  Tensor q = byHeads(node, node.input(0), "q_num_heads");
  Tensor k = withPast(node, 1, 4);
  Tensor v = withPast(node, 2, 5);
  // Unlike a matrix product's, its batches do not broadcast.
  for (const Tensor &other : {k, v})
    if (!isFixed({q.extent(0), other.extent(0)}) && other.extent(0) != 1)
      node.graph().needEqual(q.extent(0), other.extent(0),
                             "it has batches of {0} and {1}");
  Tensor scores = matmul(q, swapAxes(sharedBy(q, k), 2, 3)) *
                  node.real("scale", 1 / std::sqrt(q.dim(3)));
  double cap = node.real("softcap", 0);
  Tensor capped = cap > 0 ? tanh(scores * (1 / cap)) * cap : scores;
  Tensor biased = masked(node, capped);
  require(node.graph().needEqual(biased.shape(), scores.shape()),
          "the mask does not suit scores of {}", spell(scores.shape()));
  Tensor weights = softmax(biased, 3);
  Tensor y = matmul(weights, promote(sharedBy(q, v), q.type()));

  std::array stages{scores, capped, biased,
                    withoutBlindRows(node, scores, weights)};
  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < std::ssize(stages),
          "expected a qk_matmul_output_mode from 0 to 3, found {}", stage);
  return {laidOutLike(node.input(0), withoutBlindRows(node, scores, y)), k, v,
          stages[stage]};
}

/// The state of each head is a matrix from keys to values, which every step
/// decays, corrects and adds to.
Tensors importLinearAttention(const Node &node) {
  Tensor query = node.input(0);
  int64_t heads = node.integer("kv_num_heads");
  std::string rule =
      node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  // As steps x batch x heads x 1 x features.
  auto rows = [&](const Tensor &x, int64_t parts) {
    require(x.rank() == 3 &&
                node.graph().needEqual({x.extent(0), x.extent(1)},
                                       {query.extent(0), query.extent(1)}),
            "an input of {} does not suit queries of {}", spell(x.shape()),
            spell(query.shape()));
    return unsqueeze(
        swapAxes(splitAxis(promote(x, query.type()), 2, parts), 0, 1), 3);
  };
  Tensor q = rows(query, node.integer("q_num_heads"));
  Tensor k = rows(node.input(1), heads);
  Tensor v = rows(node.input(2), heads);
  Tensor decay =
      rule.starts_with("gated") ? exp(rows(node.input(4), heads)) : Tensor();
  Tensor rate = rule.ends_with("delta")
                    ? rows(node.input(5), node.input(5).dim(-1))
                    : Tensor();
  Tensor past = node.optionalInput(3);
  Tensor state = broadcast(past ? promote(past, query.type())
                                : node.graph().scalar(query.type(), 0),
                           {q.extent(1), heads, k.dim(4), v.dim(4)});
  Tensor none = broadcast(node.graph().scalar(query.type(), 0),
                          {q.extent(1), q.extent(2), q.extent(0), v.dim(4)});
  SmallVector<Tensor> last = repeatSteps(
      q.extent(0), {state, none},
      [&](const Tensor &step, ArrayRef<Tensor> carried) {
        auto at = [&](const Tensor &x) { return gather(x, step, 0); };
        Tensor now =
            decay ? swapAxes(at(decay), 2, 3) * carried[0] : carried[0];
        Tensor key = at(k);
        Tensor value = rate ? at(rate) * (at(v) - matmul(key, now)) : at(v);
        now = swapAxes(key, 2, 3) * value + now;
        Tensor asked = at(q);
        return SmallVector<Tensor>{
            now, scatterInPlace(carried[1], step,
                                matmul(asked, sharedBy(asked, now)), 2)};
      });
  state = last[0];
  double scale = node.real("scale", 0);
  Tensor y = last[1] * (scale != 0 ? scale : 1 / std::sqrt(q.dim(4)));
  return {laidOutLike(query, y), past ? promote(state, past.type()) : state};
}

Tensor importRotaryEmbedding(const Node &node) {
  Tensor x = byHeads(node, node.input(0), "num_heads");
  int64_t turned = node.integer("rotary_embedding_dim", 0);
  return laidOutLike(node.input(0), rotated(x, node.input(1), node.input(2),
                                            node.optionalInput(3),
                                            turned == 0 ? x.dim(3) : turned,
                                            node.flag("interleaved")));
}

} // namespace

Tensor byHead(const Tensor &x, int64_t heads) {
  require(x.rank() == 3 || x.rank() == 4,
          "expected three or four dimensions, found {}", spell(x.shape()));
  return x.rank() == 4 ? x : swapAxes(splitAxis(x, 2, heads), 1, 2);
}

Tensor laidOutLike(const Tensor &input, const Tensor &y) {
  return input.rank() == 4 ? y : joinAxes(swapAxes(y, 1, 2), 2);
}

Tensor sharedBy(const Tensor &queries, const Tensor &x) {
  require(x.dim(1) > 0 && queries.dim(1) > 0 && queries.dim(1) % x.dim(1) == 0,
          "{} heads of queries cannot share {} of keys and values",
          queries.dim(1), x.dim(1));
  return repeat(x, 1, queries.dim(1) / x.dim(1));
}

Tensor rotated(const Tensor &x, const Tensor &cosines, const Tensor &sines,
               const Tensor &positions, int64_t turned, bool interleaved) {
  require(turned > 0 && turned % 2 == 0 && turned <= x.dim(3),
          "cannot rotate {} of {} features", turned, x.dim(3));
  int64_t pairAxis = interleaved ? 4 : 3;
  auto table = [&](Tensor values) {
    if (positions)
      values = x.graph().once("angles", {values, positions}, [&] {
        return gather(values, checkedIndices(positions, values.extent(0)), 0);
      });
    require(values.rank() == 3 && values.dim(2) == turned / 2,
            "expected {} cosines and sines for each step, found {}", turned / 2,
            spell(values.shape()));
    return unsqueeze(unsqueeze(values, 1), pairAxis);
  };
  Tensor pairs =
      splitAxis(slice(x, 3, 0, turned), 3, interleaved ? turned / 2 : 2);
  Tensor partners = slice(pairs, pairAxis, 1, 2, -1);
  Tensor signs =
      alongAxis(x.graph().reals({2}, {-1, 1}, x.type()), pairAxis, 5);
  Tensor y =
      joinAxes(pairs * table(cosines) + partners * signs * table(sines), 3);
  return concat({y, slice(x, 3, turned, x.dim(3) - turned)}, 3);
}

OperatorTable attentionOperators() {
  return {
      {"Attention", importAttention},
      {"LinearAttention", importLinearAttention},
      {"RotaryEmbedding", importRotaryEmbedding},
  };
}

} // namespace mlir::tw
