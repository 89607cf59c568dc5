// ONNX Runtime's attentions, with the meaning that its CPU kernels give them.

#include "compiler/Import/Operators/Attention.h"
#include "compiler/Import/Operators/IntegerProducts.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// These would change the result, and only some of ONNX Runtime's GPU kernels
/// or its own decoding loops use them.
void refuseExtras(const Node &node, ArrayRef<StringRef> flags,
                  ArrayRef<size_t> inputs = {}) {
  for (StringRef name : flags)
    if (node.flag(name))
      throw Limitation(
          fmt::format("the attribute '{}' is not supported", name.str()));
  for (size_t position : inputs)
    if (node.optionalInput(position))
      throw Limitation(fmt::format("input {} is not supported", position));
}

Tensor scoresOf(const Node &node, const Tensor &q, const Tensor &k) {
  double scale = node.real("scale", 0);
  return matmul(q, swapAxes(sharedBy(q, k), 2, 3)) *
         (scale != 0 ? scale : 1 / std::sqrt(q.dim(3)));
}

/// A vector has each sequence's end, and then perhaps each one's start.
Tensor visibleKeys(const Tensor &mask, const Tensor &scores) {
  Extent batch = scores.extent(0);
  if (mask.rank() == 2)
    return unsqueeze(unsqueeze(less(0, mask), 1), 1);
  if (mask.rank() == 3)
    return unsqueeze(less(0, mask), 1);
  require(mask.rank() == 1, "a mask of {} is not supported",
          spell(mask.shape()));
  Tensor keys = positionsAlong(scores, 3, {}, mask.type());
  auto bound = [&](const Extent &first) {
    return alongAxis(slice(mask, 0, first, batch), 0, 4);
  };
  if (mask.graph().facts.equal(mask.extent(0), batch * 2))
    return less(keys, bound(0)) & lessEqual(bound(batch), keys);
  require(mask.graph().needEqual(mask.extent(0), batch,
                                 "it has {0} lengths for a batch of {1}"),
          "a mask of {} does not suit a batch of {}", spell(mask.shape()),
          batch);
  return less(keys, bound(0));
}

/// The keys hold those of the past. Gives the result with its heads joined, and
/// the scores.
Tensors attend(const Node &node, const Tensor &q, const Tensor &k,
               const Tensor &v, const Tensor &mask, const Tensor &bias,
               const Extent &past) {
  Tensor scores = scoresOf(node, q, k);
  if (bias)
    scores = scores + bias;
  if (mask)
    scores = scores +
             where(visibleKeys(mask, scores), 0,
                   q.graph().scalar(q.type(),
                                    node.real("mask_filter_value", -10000)));
  if (node.flag("unidirectional"))
    scores = where(
        lessEqual(positionsAlong(scores, 3), positionsAlong(scores, 2) + past) |
            equal(q.graph().number(I32, q.extent(2)), 1),
        scores, -infinity);
  return {joinAxes(swapAxes(matmul(softmax(scores, 3), v), 1, 2), 2), scores};
}

/// `all` has the queries, the keys and the values side by side, and `past`
/// those two one above the other.
Tensors attendToSelf(const Node &node, const Tensor &all, const Tensor &mask,
                     const Tensor &past, const Tensor &bias) {
  refuseExtras(node, {"do_rotary", "past_present_share_buffer"});
  Integers sizes =
      node.integers("qkv_hidden_sizes", Integers(3, all.dim(2) / 3));
  require(sizes.size() == 3, "expected three qkv_hidden_sizes, found {}",
          sizes.size());
  Tensors parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    parts.push_back(
        byHead(slice(all, 2, start, size), node.integer("num_heads")));
    if (past && parts.size() > 1)
      parts.back() = concat(
          {squeeze(slice(past, 0, parts.size() - 2, 1), 0), parts.back()}, 2);
    start += size;
  }
  Tensor y = attend(node, parts[0], parts[1], parts[2], mask, bias,
                    past ? past.extent(3) : 0)[0];
  if (node.outputCount() < 2)
    return {y};
  return {y, concat({unsqueeze(parts[1], 0), unsqueeze(parts[2], 0)}, 0)};
}

Tensors importFusedAttention(const Node &node) {
  Tensor all = matmul(node.input(0), node.input(1));
  return attendToSelf(node, node.optionalInput(2) ? all + node.input(2) : all,
                      node.optionalInput(3), node.optionalInput(4),
                      node.optionalInput(5));
}

Tensors importQAttention(const Node &node) {
  Tensor sums = integerMatMul(node.input(0), node.optionalInput(6),
                              node.input(1), node.optionalInput(7));
  Tensor all =
      promote(sums, node.input(2).type()) * (node.input(3) * node.input(4)) +
      node.input(2);
  return attendToSelf(node, all, node.optionalInput(5), node.optionalInput(8),
                      {});
}

Tensors importMultiHeadAttention(const Node &node) {
  refuseExtras(node, {}, {8, 9});
  int64_t heads = node.integer("num_heads");
  // One input may hold two or three, as batch x steps x heads x parts x
  // features.
  Tensors parts;
  for (size_t position = 0; parts.size() < 3; ++position) {
    Tensor x = node.input(position);
    if (x.rank() != 5)
      parts.push_back(x);
    for (int64_t part = 0; x.rank() == 5 && part < x.dim(3); ++part)
      parts.push_back(joinAxes(squeeze(slice(x, 3, part, 1), 3), 2));
  }
  // Keys and values that come by head were projected by an earlier run.
  int64_t start = 0;
  for (Tensor &part : parts) {
    if (Tensor bias = node.optionalInput(3); bias && part.rank() == 3)
      part = part + slice(bias, 0, start, part.dim(2));
    part = byHead(part, heads);
    start += heads * part.dim(3);
  }
  Tensor past = node.optionalInput(6);
  Tensor k = past ? concat({past, parts[1]}, 2) : parts[1];
  Tensor v = past ? concat({node.input(7), parts[2]}, 2) : parts[2];
  Tensors results = attend(node, parts[0], k, v, node.optionalInput(4),
                           node.optionalInput(5), past ? past.extent(2) : 0);
  return {results[0], k, v, results[1]};
}

/// The `length` positions of a cache: `past` up to `start`, `added`, then
/// zeros.
Tensor cacheOf(const Tensor &past, const Tensor &added, const Tensor &start,
               const Extent &length) {
  Tensor places = positionsAlong(added, 2, length) - start;
  Shape shape = added.shape();
  shape[2] = length;
  Tensor cache = where(isWithin(places, added.extent(2)),
                       lookUp(added, shape, {0, 1, places, 3}), 0);
  if (!past)
    return cache;
  shape[2] = past.extent(2);
  require(past.graph().needEqual(past.shape(), shape),
          "a past of {} does not suit steps of {}", spell(past.shape()),
          spell(added.shape()));
  Tensor old = padAxis(seenAs(past, shape), 2, 0,
                       past.graph().facts.settled(length - shape[2]));
  Tensor present = where(less(places, 0), seenAs(old, cache.shape()), cache);
  // In place, the new positions get their zeros first.
  auto rows = [=] {
    Extent fresh = past.graph().facts.settled(length - past.extent(2));
    Tensor updates = padAxis(added, 2, fresh, 0);
    Tensor row = inlined(positionsAlong(updates, 2));
    Tensor early = inlined(row + past.extent(2));
    Tensor late = inlined(inlined(row - fresh) + start, start);
    Tensor isEarly = inlined(less(row, fresh));
    return std::array{inlined(where(isEarly, early, late), late), updates};
  };
  past.graph().made.appendings[present.value()] = {past, 2, added.extent(2),
                                                   rows};
  return present;
}

/// A sink is a further score in each head's softmax, which has no value.
Tensor weightsOf(const Node &node, const Tensor &scores) {
  Tensor sinks = node.optionalInput(11);
  if (!sinks && node.integer("smooth_softmax", -1) != 1)
    return softmax(scores, 3);
  Tensor sink =
      sinks ? alongAxis(sinks, 1, 4) : node.graph().scalar(scores.type(), 0);
  Tensor top = maximum(max(scores, 3), sink);
  Tensor e = exp(scores - top);
  return e / (sum(e, 3) + exp(sink - top));
}

/// Each sequence's new steps follow its own valid ones, which may be fewer than
/// the past has room for.
Tensors importGroupQueryAttention(const Node &node) {
  refuseExtras(node, {"sliding_window_cache", "qk_output"},
               {12, 13, 14, 15, 16});
  Graph &graph = node.graph();
  int64_t heads = node.integer("num_heads");
  int64_t shared = node.integer("kv_num_heads");
  Tensor query = node.input(0);
  bool isPacked = !node.optionalInput(1);
  Tensor all = byHead(query, isPacked ? heads + 2 * shared : heads);
  Tensor q = slice(all, 1, 0, heads);
  Tensor k =
      isPacked ? slice(all, 1, heads, shared) : byHead(node.input(1), shared);
  Tensor v = isPacked ? slice(all, 1, heads + shared, shared)
                      : byHead(node.input(2), shared);
  Tensor past = node.optionalInput(3);
  Extent room = past ? past.extent(2) : 0;
  Extent total = readCount({node.input(6), (room + q.extent(2)).typical()});
  Extent length = graph.facts.settled(graph.facts.max(total, room));
  require(graph.needEqual(node.input(5).elements(), q.extent(0),
                          "it has {0} lengths for a batch of {1}"),
          "lengths of {} do not suit a batch of {}",
          spell(node.input(5).shape()), q.extent(0));
  // All layers share these.
  auto common = [&](StringRef name, function_ref<Tensor()> make) {
    return graph.once(fmt::format("{} {} {} {}", name.str(), q.extent(0).text(),
                                  q.extent(2).text(), length.text()),
                      node.input(5), make);
  };
  Tensor ends = common("ends", [&] {
    return reshape(checkedWithin(node.input(5), 0, length - 1, "lengths"),
                   {q.extent(0), 1, 1, 1}) +
           1;
  });
  // A run that fails for its lengths must leave the past as it was.
  Tensor start = common("start", [&] {
    Tensor lengths = reshape(node.input(5), {q.extent(0), 1, 1, 1});
    return where(min(isWithin(lengths, length), 0),
                 maximum(ends - q.extent(2), 0),
                 graph.number(ends.type(), room));
  });
  Tensor places =
      common("places", [&] { return start + positionsAlong(q, 2); });
  if (node.flag("do_rotary")) {
    Tensor positions =
        node.optionalInput(9)
            ? node.input(9)
            : common("positions", [&] { return squeeze(places, {1, 3}); });
    for (Tensor *x : {&q, &k})
      *x = rotated(*x, node.input(7), node.input(8), positions,
                   2 * node.input(7).dim(1), node.flag("rotary_interleaved"));
  }
  k = cacheOf(past, k, start, length);
  v = cacheOf(node.optionalInput(4), v, start, length);

  Tensor scores = scoresOf(node, q, k);
  if (double cap = node.real("softcap", 0); cap > 0)
    scores = tanh(scores * (1 / cap)) * cap;
  if (Tensor bias = node.optionalInput(10))
    scores = scores + padAxis(bias, 3, 0, length - bias.extent(3));
  Tensor keys = inlined(positionsAlong(scores, 3));
  Tensor sees =
      node.flag("causal", true) ? lessEqual(keys, places) : less(keys, ends);
  if (int64_t window = node.integer("local_window_size", -1); window >= 0)
    sees = sees & less(places - window, keys);
  Tensor weights =
      weightsOf(node, where(inlined(sees, keys), scores, -infinity));
  return {laidOutLike(query, matmul(weights, sharedBy(q, v))), k, v};
}

/// A single position is that of the first step.
Tensor importFusedRotaryEmbedding(const Node &node) {
  refuseExtras(node, {"is_packed_batching"});
  Tensor input = node.input(0);
  int64_t turned = node.integer("rotary_embedding_dim", 0);
  int64_t heads = node.integer("num_heads", 0);
  int64_t pairs = node.input(2).dim(1);
  Tensor x = byHead(
      input, heads > 0 || pairs == 0 ? heads : input.dim(-1) / (2 * pairs));
  turned = turned > 0 ? turned : 2 * pairs;
  Tensor positions = node.input(1);
  if (positions.rank() < 2)
    positions = reshape(positions, {1, 1}) + iota(node.graph(), x.extent(2));
  auto table = [&](size_t position) {
    return slice(node.input(position), 1, 0, turned / 2);
  };
  return laidOutLike(input, rotated(x, table(2), table(3), positions, turned,
                                    node.flag("interleaved")));
}

} // namespace

OperatorTable fusedAttentionOperators() {
  return {
      {"com.microsoft::Attention", importFusedAttention},
      {"com.microsoft::GroupQueryAttention", importGroupQueryAttention},
      {"com.microsoft::MultiHeadAttention", importMultiHeadAttention},
      {"com.microsoft::QAttention", importQAttention},
      {"com.microsoft::RotaryEmbedding", importFusedRotaryEmbedding},
  };
}

} // namespace mlir::tw
