// Views as copying linalg.generic operations, reshapes, pads and
// concatenations.

#include "compiler/Import/Builder/Views.h"

#include "compiler/Formula/Structured.h"
#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Unknowns.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Longer concatenations become trees, as a kernel has few arguments.
constexpr size_t maxConcatParts = 16;

Tensor emptyLike(const Tensor &x, ArrayRef<Extent> shape) {
  return x.graph().fill(x.type(), shape, {});
}

/// Wraps and clamps the integer `index` into [0, extent).
Value position(ImplicitLocOpBuilder &b, Value index, const Extent &extent) {
  auto number = [&](const Extent &value) {
    return emitExtent(b, value, index.getType());
  };
  Value zero = number(0);
  Value isNegative =
      arith::CmpIOp::create(b, arith::CmpIPredicate::slt, index, zero);
  Value wrapped = arith::SelectOp::create(
      b, isNegative, arith::AddIOp::create(b, index, number(extent)), index);
  Value clamped = arith::MinSIOp::create(
      b, arith::MaxSIOp::create(b, wrapped, zero), number(extent - 1));
  return arith::IndexCastOp::create(b, b.getIndexType(), clamped);
}

/// `indices` as I32 or I64; the former where that is known to be enough.
Tensor asIndices(const Tensor &indices) {
  bool isShort = indices.type() == ElementType::I32 || indices.isConstant();
  return convert(indices, isShort ? ElementType::I32 : ElementType::I64);
}

/// `own` in terms of the extents of `shape`, where those are equal to its own
/// or are meant to divide them, as an image's side is divided into blocks.
Shape inTermsOf(ArrayRef<Extent> shape, Shape own, Facts &facts) {
  Shape unused(shape);
  llvm::erase_if(unused, std::mem_fn(&Extent::isFixed));
  auto take = [&](const Extent &extent) -> std::optional<Extent> {
    auto *found = llvm::find_if(unused, [&](const Extent &other) {
      return facts.equal(extent, other);
    });
    if (found == unused.end())
      return std::nullopt;
    Extent taken = *found;
    unused.erase(found);
    return taken;
  };
  for (Extent &extent : own) {
    std::optional<Extent> match = extent.isFixed() ? extent : take(extent);
    for (const Extent &block : shape)
      if (!match && block.isFixed() && block.fixed() > 1)
        if (std::optional<Extent> blocks = take(extent.floorDiv(block)))
          match = *blocks * block;
    extent = match.value_or(extent);
  }
  return own;
}

/// Makes it a condition that two shapes have equally many elements. What they
/// have in common is left out, so that more can be learnt from it.
bool needEqualElements(Graph &graph, ArrayRef<Extent> from,
                       ArrayRef<Extent> to) {
  Extent left = productOf(from);
  Extent right = productOf(to);
  Shape factors(from);
  llvm::append_range(factors, to);
  factors.push_back(0);
  for (const Extent &factor : factors) {
    Extent common = factor == 0
                        ? std::gcd(left.knownDivisor(), right.knownDivisor())
                        : factor;
    std::optional<Extent> a = left.exactDiv(common);
    std::optional<Extent> b = right.exactDiv(common);
    // Without the factor, shapes that are both empty might seem to differ.
    if (a && b && left != 0 && right != 0 && !(a->isFixed() && b->isFixed()))
      std::tie(left, right) = std::pair(*a, *b);
  }
  return graph.needEqual(left, right,
                         "it cannot reshape dimensions of {0} to {1}");
}

bool needElements(const Tensor &x, int64_t axis, const Extent &first,
                  const Extent &last) {
  return x.graph().needAtMost(0, first, "it would read from position {1}") &&
         x.graph().needAtMost(
             last + 1, x.extent(axis),
             "it needs a dimension of at least {0}, but has {1}");
}

/// Returns whether `tensor` comes of `source` within a few steps, or that is
/// null.
bool inlineFrom(Value source, Value tensor, DenseMap<Value, bool> &seen,
                int depth = 0) {
  constexpr int deepest = 24;
  Operation *op = tensor.getDefiningOp();
  if (tensor == source)
    return true;
  if (!op || isControl(op) || isReduction(op) || isa<ScatterOp>(op) ||
      depth == deepest)
    return false;
  if (auto known = seen.find(tensor); known != seen.end())
    return known->second;
  bool follows = !source;
  for (Value operand : op->getOperands())
    follows |= inlineFrom(source, operand, seen, depth + 1);
  if (follows && isa<linalg::GenericOp>(op) && !isView(op))
    op->setAttr(inlinedAttrName, UnitAttr::get(op->getContext()));
  return seen[tensor] = follows;
}

} // namespace

Tensor view(const Access &access, ArrayRef<Extent> shape) {
  const Tensor &x = access.tensor;
  if (x.shape() == shape && access.indices == x.graph().loops(shape.size()))
    return x;
  return x.graph().map(
      x.type(), shape, access,
      [](ImplicitLocOpBuilder &, ValueRange v) { return v[0]; });
}

Tensor materialized(const Tensor &x) {
  x.value().getDefiningOp()->setAttr(storedAttrName,
                                     x.graph().builder.getUnitAttr());
  return x;
}

Tensor inlined(const Tensor &x, const Tensor &source) {
  DenseMap<Value, bool> seen;
  inlineFrom(source.value(), x.value(), seen);
  return x;
}

Tensor seenAs(const Tensor &x, ArrayRef<Extent> shape) {
  if (x.shape() == shape)
    return x;
  if (x.isEmpty() || llvm::is_contained(shape, 0))
    return x.graph().fill(x.type(), shape, x.graph().scalarAttr(x.type(), 0));
  return {x.graph(),
          x.graph().extractSlice(x.value(), Shape(shape.size(), 0), shape,
                                 Shape(shape.size(), 1)),
          x.type()};
}

Tensor reshape(const Tensor &x, ArrayRef<Extent> shape) {
  Graph &graph = x.graph();
  Extent count = elementsIn(shape);
  if (count != x.elements()) {
    Shape own = inTermsOf(shape, x.shape(), graph.facts);
    bool fitsByDimension = productOf(own) == count;
    require(
        fitsByDimension
            ? llvm::equal(x.shape(), own,
                          [&](const Extent &from, const Extent &to) {
                            return graph.needEqual(
                                from, to,
                                "it cannot reshape a dimension of {0} to {1}");
                          })
            : needEqualElements(graph, x.shape(), shape),
        "cannot reshape {} to {}", spell(x.shape()), spell(shape));
    return reshape(fitsByDimension ? seenAs(x, own)
                                   : seenAs(reshape(x, x.elements()), count),
                   shape);
  }
  if (x.shape() == shape)
    return x;
  if (x.isEmpty())
    return emptyLike(x, shape);
  // These refuse extents that have grown too long.
  graph.tensorType(x.type(), count);
  graph.tensorType(x.type(), shape);
  return {
      graph,
      createReshape(graph.builder, graph.builder.getLoc(), x.value(), shape),
      x.type()};
}

Tensor squeeze(const Tensor &x, ArrayRef<int64_t> axes) {
  Shape whole = x.shape();
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(whole)) {
    if (!llvm::is_contained(axes, axis))
      shape.push_back(extent);
    else
      require(x.graph().needEqual(std::exchange(extent, 1), 1,
                                  "it cannot squeeze a dimension of {0}"),
              "cannot squeeze axis {} of the shape {}", axis, spell(x.shape()));
  }
  return reshape(seenAs(x, whole), shape);
}

Tensor transpose(const Tensor &x, ArrayRef<int64_t> order) {
  require(std::ssize(x.axes(order)) == x.rank(),
          "expected an order of {} axes, found {}", x.rank(), order.size());
  SmallVector<AffineExpr> loops = x.graph().loops(x.rank());
  Access access{x, loops};
  Shape shape;
  for (auto [loop, axis] : llvm::zip_equal(loops, order)) {
    access.indices[x.axis(axis)] = loop;
    shape.push_back(x.extent(axis));
  }
  return view(access, shape);
}

Tensor unsqueeze(const Tensor &x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor splitAxis(const Tensor &x, int64_t axis, const Extent &parts) {
  Shape shape = x.shape();
  Extent part = parts.highest() > 0 ? shape[axis].floorDiv(parts) : 0;
  require(
      parts.highest() > 0 &&
          x.graph().needEqual(
              shape[axis], part * parts,
              "it can divide a dimension of {1} evenly, but not one of {0}"),
      "cannot divide axis {} of the shape {} into {} parts", axis,
      spell(x.shape()), parts);
  shape[axis] = part * parts;
  Tensor even = seenAs(x, shape);
  shape[axis] = part;
  shape.insert(shape.begin() + axis, parts);
  return reshape(even, shape);
}

Tensor grouped(const Tensor &x, int64_t axis, int64_t size, double padding) {
  Shape shape = x.shape();
  Extent groups = x.graph().facts.settled(shape[axis].ceilDiv(size));
  shape[axis] = groups * size;
  Tensor whole = seenAs(
      padAxis(x, axis, 0, groups * size - x.extent(axis), padding), shape);
  shape[axis] = size;
  shape.insert(shape.begin() + axis, groups);
  return reshape(whole, shape);
}

Tensor joinAxes(const Tensor &x, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] *= x.extent(axis + 1);
  shape.erase(shape.begin() + axis + 1);
  return reshape(x, shape);
}

Tensor swapAxes(const Tensor &x, int64_t first, int64_t second) {
  Axes order = x.axesFrom(0);
  std::swap(order[x.axis(first)], order[x.axis(second)]);
  return transpose(x, order);
}

Tensor broadcast(const Tensor &x, ArrayRef<Extent> shape) {
  require(
      x.graph().needEqual(broadcastShapes(x.graph(), x.shape(), shape), shape),
      "cannot broadcast {} to {}", spell(x.shape()), spell(shape));
  if (x.shape() == shape)
    return x;
  return view(broadcastAccess(x, x.graph().loops(shape.size()), shape), shape);
}

Tensor alongAxis(const Tensor &vector, int64_t axis, int64_t rank) {
  require(axis < rank, "expected more than {} dimensions", rank);
  Shape shape(rank, 1);
  shape[axis] = vector.elements();
  return reshape(vector, shape);
}

Tensor slice(const Tensor &x, int64_t axis, const Extent &start,
             const Extent &count, int64_t step) {
  Shape shape = x.shape();
  shape[axis] = x.graph().asExtent(count);
  if (elementsIn(shape) != 0) {
    Extent last = start + (count - 1) * step;
    require(
        needElements(x, axis, step > 0 ? start : last, step > 0 ? last : start),
        "cannot take elements {} to {} from a dimension of {}", start, last,
        x.extent(axis));
  }
  return sliceUnchecked(x, axis, start, count, step);
}

Tensor sliceUnchecked(const Tensor &x, int64_t axis, const Extent &start,
                      const Extent &count, int64_t step) {
  Graph &graph = x.graph();
  Shape shape = x.shape();
  if (start == 0 && step == 1 && count == shape[axis] && !x.isEmpty())
    return x;
  shape[axis] = graph.facts.settled(count);
  if (x.isEmpty() || elementsIn(shape) == 0)
    return seenAs(x, shape);
  if (count == 1)
    step = 1;
  Extent first = graph.facts.settled(start);
  if (first.isFixed()) {
    Access access{x, graph.loops(x.rank())};
    access.indices[axis] = access.indices[axis] * step + first.fixed();
    return view(access, shape);
  }
  Shape offsets(x.rank(), 0);
  Shape strides(x.rank(), 1);
  offsets[axis] = first;
  strides[axis] = step;
  return {graph, graph.extractSlice(x.value(), offsets, shape, strides),
          x.type()};
}

Tensor pad(const Tensor &x, ArrayRef<Extent> before, ArrayRef<Extent> after,
           double value) {
  Graph &graph = x.graph();
  Facts &facts = graph.facts;
  TypedAttr padding = graph.scalarAttr(x.type(), value);
  Tensor kept = x;
  Shape shape = x.shape();
  Shape low(x.rank(), 0);
  Shape high(x.rank(), 0);
  for (auto [axis, extent] : llvm::enumerate(x.shape())) {
    require(std::max(before[axis].constant(), after[axis].constant()) <=
                    maxTensorElements &&
                std::min(before[axis].constant(), after[axis].constant()) >=
                    -maxTensorElements,
            "the padding of axis {} is too large", axis);
    if (before[axis] == 0 && after[axis] == 0)
      continue;
    shape[axis] = graph.asExtent(extent + before[axis] + after[axis]);
    Extent start = facts.max(before[axis] * -1, 0);
    Extent end = extent + facts.min(after[axis], 0);
    kept = sliceUnchecked(kept, axis, start, facts.max(end - start, 0));
    low[axis] = facts.settled(facts.atMost(0, after[axis])
                                  ? before[axis]
                                  : facts.min(before[axis], shape[axis]));
    high[axis] = facts.settled(facts.atMost(0, before[axis])
                                   ? after[axis]
                                   : facts.min(after[axis], shape[axis]));
  }
  if (kept.shape() == shape)
    return kept;
  if (kept.isEmpty() || elementsIn(shape) == 0)
    return graph.fill(x.type(), shape, padding);
  SmallVector<OpFoldResult> lows =
      asOperands(graph.builder, graph.builder.getLoc(), low);
  SmallVector<OpFoldResult> highs =
      asOperands(graph.builder, graph.builder.getLoc(), high);
  return {graph,
          tensor::PadOp::create(
              graph.builder, graph.tensorType(x.type(), shape), kept.value(),
              lows, highs,
              arith::ConstantOp::create(graph.builder, padding).getResult()),
          x.type()};
}

Tensor padAxis(const Tensor &x, int64_t axis, const Extent &before,
               const Extent &after, double value) {
  Shape low(x.rank());
  Shape high(x.rank());
  low[x.axis(axis)] = before;
  high[x.axis(axis)] = after;
  return pad(x, low, high, value);
}

Tensor repeat(const Tensor &x, int64_t axis, int64_t times) {
  Access access{x, x.graph().loops(x.rank())};
  access.indices[axis] = access.indices[axis].floorDiv(times);
  Shape shape = x.shape();
  shape[axis] *= elementCount(times);
  return view(access, shape);
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  const Tensor &first = parts.front();
  Graph &graph = first.graph();
  Shape shape = first.shape();
  for (const Tensor &part : parts) {
    requireSameType(first, part);
    shape[axis] = part.rank() == first.rank() ? part.extent(axis) : 0;
    require(llvm::equal(shape, part.shape(),
                        [&](const Extent &a, const Extent &b) {
                          return graph.needEqual(
                              a, b,
                              "it cannot join tensors whose other dimensions "
                              "are {0} and {1}");
                        }),
            "cannot join {} and {} along axis {}", spell(first.shape()),
            spell(part.shape()), axis);
  }
  SmallVector<Value> values;
  Extent total = 0;
  for (const Tensor &part : parts) {
    total += shape[axis] = part.extent(axis);
    if (!llvm::is_contained(shape, 0))
      values.push_back(seenAs(part, shape).value());
  }
  shape[axis] = total;
  if (elementsIn(shape) == 0)
    return emptyLike(first, shape);
  std::pair key(axis, std::vector<void *>());
  for (Value value : values)
    key.second.push_back(value.getAsOpaquePointer());
  Value &whole = graph.made.concatenations[key];
  // A network that joins ever more features, as DenseNet does, extends the last
  // concatenation, so that all can grow in one place.
  key.second.pop_back();
  if (Value earlier = graph.made.concatenations[key];
      earlier && llvm::all_of(parts, [&](const Tensor &part) {
        return part.extent(axis).knownDivisor() % joinGranule == 0;
      }))
    values = {earlier, values.back()};
  if (values.size() > maxConcatParts) {
    SmallVector<Tensor> groups;
    for (size_t start = 0; start < parts.size(); start += maxConcatParts)
      groups.push_back(
          concat(parts.drop_front(start).take_front(maxConcatParts), axis));
    whole = seenAs(concat(groups, axis), shape).value();
  } else {
    whole = values.size() == 1
                ? values.front()
                : tensor::ConcatOp::create(
                      graph.builder, graph.tensorType(first.type(), shape),
                      axis, values);
  }
  shape[axis] = graph.facts.settled(total);
  Tensor joined = seenAs({graph, whole, first.type()}, shape);
  if (parts.size() == 2 && values.size() == 2) {
    Tensor added = parts.back();
    auto rows = [=, start = first.extent(axis)] {
      Shape own = joined.shape();
      own[axis] = added.extent(axis);
      return std::array{inlined(positionsAlong(added, axis) + start),
                        seenAs(added, own)};
    };
    graph.made.appendings[joined.value()] = {first, axis, added.extent(axis),
                                             rows};
  }
  return joined;
}

Tensor iota(Graph &graph, const Extent &count) {
  return graph.map(ElementType::I64, count, {},
                   [](ImplicitLocOpBuilder &b, ValueRange) {
                     return arith::IndexCastOp::create(
                         b, b.getI64Type(), linalg::IndexOp::create(b, 0));
                   });
}

Tensor positionsAlong(const Tensor &x, int64_t axis,
                      std::optional<Extent> count, ElementType type) {
  Tensor positions = iota(x.graph(), count.value_or(x.extent(axis)));
  return alongAxis(promote(positions, type), axis, x.rank());
}

Tensor lookUp(const Tensor &x, ArrayRef<Extent> shape,
              ArrayRef<Subscript> subscripts) {
  if (elementsIn(shape) == 0)
    return emptyLike(x, shape);
  require(!x.isEmpty(), "cannot index the empty shape {}", spell(x.shape()));
  Graph &graph = x.graph();
  Shape extents = x.shape();
  SmallVector<Access> inputs;
  for (auto [subscript, extent] : llvm::zip_equal(subscripts, extents)) {
    if (const auto *indices = std::get_if<Tensor>(&subscript)) {
      inputs.push_back(broadcastAccess(asIndices(*indices),
                                       graph.loops(shape.size()), shape));
      require(graph.facts.atMost(1, extent) ||
                  graph.needAtMost(Extent::min(productOf(shape), 1), extent,
                                   "it cannot index a dimension of {1}"),
              "cannot index the empty shape {}", spell(extents));
      continue;
    }
    require(
        graph.needAtMost(shape[std::get<int64_t>(subscript)], extent,
                         "it needs a dimension of at least {0}, but has {1}"),
        "cannot index the shape {} by the larger shape {}", spell(extents),
        spell(shape));
  }
  return graph.map(
      x.type(), shape, inputs, [&](ImplicitLocOpBuilder &b, ValueRange v) {
        SmallVector<Value> at;
        auto next = v.begin();
        for (auto [subscript, extent] : llvm::zip_equal(subscripts, extents)) {
          const auto *loop = std::get_if<int64_t>(&subscript);
          at.push_back(loop ? linalg::IndexOp::create(b, *loop)
                            : position(b, *next++, extent));
        }
        return tensor::ExtractOp::create(b, x.value(), at);
      });
}

Tensor gather(const Tensor &x, const Tensor &indices, int64_t axis) {
  Shape extents = x.shape();
  Shape shape(extents.begin(), extents.begin() + axis);
  llvm::append_range(shape, indices.shape());
  llvm::append_range(shape, ArrayRef(extents).drop_front(axis + 1));
  if (indices.elements() == 1 &&
      (indices.isConstant() || x.graph().shapeValues.extentsOf(indices))) {
    Facts &facts = x.graph().facts;
    Extent index = indices.extents().front();
    if (facts.atMost(index, -1))
      index += extents[axis];
    // Where a run decides, the slice makes it a condition.
    if (!facts.atMost(extents[axis], index) && !facts.atMost(index, -1) &&
        (indices.isConstant() || facts.atMost(0, index)))
      return reshape(slice(x, axis, index, 1), shape);
  }
  Shape aligned = indices.shape();
  aligned.append(x.rank() - axis - 1, 1);
  SmallVector<Subscript> subscripts;
  for (int64_t dim : llvm::seq(x.rank()))
    subscripts.emplace_back(dim < axis ? dim : dim + indices.rank() - 1);
  subscripts[axis] = reshape(indices, aligned);
  return lookUp(x, shape, subscripts);
}

Tensor gatherAlong(const Tensor &x, const Tensor &indices, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] = indices.extent(axis);
  require(indices.rank() == x.rank() &&
              x.graph().needEqual(
                  broadcastShapes(x.graph(), shape, indices.shape()), shape),
          "indices of {} do not suit data of {}", spell(indices.shape()),
          spell(x.shape()));
  auto subscripts = llvm::to_vector_of<Subscript>(llvm::seq(x.rank()));
  subscripts[axis] = indices;
  return lookUp(x, shape, subscripts);
}

} // namespace mlir::tw
