// Views as copying linalg.generic operations, reshapes, pads and
// concatenations.

#include "compiler/Import/Builder/Views.h"

#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Unknowns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Longer concatenations become trees, as a kernel has few arguments.
constexpr size_t maxConcatParts = 16;

Tensor emptyLike(const Tensor &x, ArrayRef<int64_t> shape) {
  return x.graph().fill(x.type(), shape, {});
}

/// The grouping that joins all of `rank` dimensions into `into`, 0 or 1.
SmallVector<ReassociationIndices> joinAll(int64_t rank, int64_t into) {
  return SmallVector<ReassociationIndices>(into,
                                           llvm::to_vector<2>(llvm::seq(rank)));
}

/// Wraps and clamps the integer `index` into [0, extent).
Value position(ImplicitLocOpBuilder &b, Value index, int64_t extent) {
  auto number = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, index.getType(), value);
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

} // namespace

Tensor view(const Access &access, ArrayRef<int64_t> shape) {
  const Tensor &x = access.tensor;
  if (x.shape() == shape && access.indices == x.graph().loops(shape.size()))
    return x;
  return x.graph().map(
      x.type(), shape, access,
      [](ImplicitLocOpBuilder &, ValueRange v) { return v[0]; });
}

Tensor reshape(const Tensor &x, ArrayRef<int64_t> shape) {
  require(elementCount(shape) == x.size(), "cannot reshape {} to {}",
          spell(x.shape()), spell(shape));
  if (x.shape() == shape)
    return x;
  if (x.size() == 0)
    return emptyLike(x, shape);
  Graph &graph = x.graph();
  int64_t rank = std::ssize(shape);
  int64_t flatRank = rank == 0 || x.rank() == 0 ? 0 : 1;
  Value value = x.value();
  if (x.rank() > flatRank)
    value = tensor::CollapseShapeOp::create(graph.builder, value,
                                            joinAll(x.rank(), flatRank));
  if (rank > flatRank)
    value = tensor::ExpandShapeOp::create(graph.builder,
                                          graph.tensorType(x.type(), shape),
                                          value, joinAll(rank, flatRank));
  return {graph, value, x.type()};
}

Tensor squeeze(const Tensor &x, ArrayRef<int64_t> axes) {
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(x.shape())) {
    if (!llvm::is_contained(axes, axis))
      shape.push_back(extent);
    else
      require(extent == 1, "cannot squeeze axis {} of the shape {}", axis,
              spell(x.shape()));
  }
  return reshape(x, shape);
}

Tensor transpose(const Tensor &x, ArrayRef<int64_t> order) {
  require(std::ssize(x.axes(order)) == x.rank(),
          "expected an order of {} axes, found {}", x.rank(), order.size());
  SmallVector<AffineExpr> loops = x.graph().loops(x.rank());
  Access access{x, loops};
  Shape shape;
  for (auto [loop, axis] : llvm::zip_equal(loops, order)) {
    access.indices[x.axis(axis)] = loop;
    shape.push_back(x.dim(axis));
  }
  return view(access, shape);
}

Tensor unsqueeze(const Tensor &x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor splitAxis(const Tensor &x, int64_t axis, int64_t parts) {
  require(parts > 0 && x.dim(axis) % parts == 0,
          "cannot divide axis {} of the shape {} into {} parts", axis,
          spell(x.shape()), parts);
  Shape shape = x.shape();
  shape[axis] /= parts;
  shape.insert(shape.begin() + axis, parts);
  return reshape(x, shape);
}

Tensor joinAxes(const Tensor &x, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] *= x.dim(axis + 1);
  shape.erase(shape.begin() + axis + 1);
  return reshape(x, shape);
}

Tensor swapAxes(const Tensor &x, int64_t first, int64_t second) {
  Axes order = x.axesFrom(0);
  std::swap(order[x.axis(first)], order[x.axis(second)]);
  return transpose(x, order);
}

Tensor broadcast(const Tensor &x, ArrayRef<int64_t> shape) {
  require(broadcastShapes(x.shape(), shape) == shape,
          "cannot broadcast {} to {}", spell(x.shape()), spell(shape));
  if (x.shape() == shape)
    return x;
  return view(broadcastAccess(x, x.graph().loops(shape.size())), shape);
}

Tensor alongAxis(const Tensor &vector, int64_t axis, int64_t rank) {
  require(axis < rank, "expected more than {} dimensions", rank);
  Shape shape(rank, 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

Tensor slice(const Tensor &x, int64_t axis, int64_t start, int64_t count,
             int64_t step) {
  Shape shape = x.shape();
  shape[axis] = count;
  if (elementCount(shape) == 0)
    return emptyLike(x, shape);
  if (count == 1)
    step = 1;
  int64_t last = start + (count - 1) * step;
  require(std::min(start, last) >= 0 && std::max(start, last) < x.dim(axis),
          "cannot take elements {} to {} from a dimension of {}", start, last,
          x.dim(axis));
  Access access{x, x.graph().loops(x.rank())};
  access.indices[axis] = access.indices[axis] * step + start;
  return view(access, shape);
}

Tensor pad(const Tensor &x, ArrayRef<int64_t> before, ArrayRef<int64_t> after,
           double value) {
  Graph &graph = x.graph();
  TypedAttr padding = graph.scalarAttr(x.type(), value);
  Tensor kept = x;
  Shape shape;
  SmallVector<OpFoldResult> low;
  SmallVector<OpFoldResult> high;
  for (auto [axis, extent] : llvm::enumerate(x.shape())) {
    require(std::max(before[axis], after[axis]) <= maxTensorElements &&
                std::min(before[axis], after[axis]) >= -maxTensorElements,
            "the padding of axis {} is too large", axis);
    shape.push_back(extent + before[axis] + after[axis]);
    int64_t start = std::max<int64_t>(-before[axis], 0);
    int64_t end = extent + std::min<int64_t>(after[axis], 0);
    kept = slice(kept, axis, start, std::max<int64_t>(end - start, 0));
    low.push_back(
        graph.builder.getIndexAttr(std::max<int64_t>(before[axis], 0)));
    high.push_back(
        graph.builder.getIndexAttr(std::max<int64_t>(after[axis], 0)));
  }
  if (kept.shape() == shape)
    return kept;
  if (kept.size() == 0)
    return graph.fill(x.type(), shape, padding);
  return {graph,
          tensor::PadOp::create(
              graph.builder, graph.tensorType(x.type(), shape), kept.value(),
              low, high,
              arith::ConstantOp::create(graph.builder, padding).getResult()),
          x.type()};
}

Tensor padAxis(const Tensor &x, int64_t axis, int64_t before, int64_t after,
               double value) {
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
  Shape shape = first.shape();
  SmallVector<Value> values;
  int64_t total = 0;
  for (const Tensor &part : parts) {
    requireSameType(first, part);
    shape[axis] = part.rank() == first.rank() ? part.dim(axis) : 0;
    require(part.shape() == shape, "cannot join {} and {} along axis {}",
            spell(first.shape()), spell(part.shape()), axis);
    total += shape[axis];
    if (part.size() > 0)
      values.push_back(part.value());
  }
  shape[axis] = total;
  if (elementCount(shape) == 0)
    return emptyLike(first, shape);
  Graph &graph = first.graph();
  std::pair key(axis, std::vector<void *>());
  for (Value value : values)
    key.second.push_back(value.getAsOpaquePointer());
  Value &whole = graph.concatenations[key];
  // A network that joins ever more features, as DenseNet does, extends the last
  // concatenation, so that all can grow in one place.
  key.second.pop_back();
  if (Value earlier = graph.concatenations[key];
      earlier && llvm::all_of(parts, [&](const Tensor &part) {
        return part.dim(axis) % joinGranule == 0;
      }))
    values = {earlier, values.back()};
  if (values.size() > maxConcatParts) {
    SmallVector<Tensor> groups;
    for (size_t start = 0; start < parts.size(); start += maxConcatParts)
      groups.push_back(
          concat(parts.drop_front(start).take_front(maxConcatParts), axis));
    whole = concat(groups, axis).value();
  } else {
    whole = values.size() == 1
                ? values.front()
                : tensor::ConcatOp::create(graph.builder, axis, values);
  }
  return {graph, whole, first.type()};
}

Tensor iota(Graph &graph, int64_t count) {
  return graph.map(ElementType::I64, count, {},
                   [](ImplicitLocOpBuilder &b, ValueRange) {
                     return arith::IndexCastOp::create(
                         b, b.getI64Type(), linalg::IndexOp::create(b, 0));
                   });
}

Tensor positionsAlong(const Tensor &x, int64_t axis,
                      std::optional<int64_t> count, ElementType type) {
  Tensor positions = iota(x.graph(), count.value_or(x.dim(axis)));
  return alongAxis(promote(positions, type), axis, x.rank());
}

Tensor lookUp(const Tensor &x, ArrayRef<int64_t> shape,
              ArrayRef<Subscript> subscripts) {
  if (elementCount(shape) == 0)
    return emptyLike(x, shape);
  require(x.size() > 0, "cannot index the empty shape {}", spell(x.shape()));
  Graph &graph = x.graph();
  Shape extents = x.shape();
  SmallVector<Access> inputs;
  for (auto [subscript, extent] : llvm::zip_equal(subscripts, extents)) {
    if (const auto *indices = std::get_if<Tensor>(&subscript))
      inputs.push_back(
          broadcastAccess(asIndices(*indices), graph.loops(shape.size())));
    else
      require(shape[std::get<int64_t>(subscript)] <= extent,
              "cannot index the shape {} by the larger shape {}",
              spell(extents), spell(shape));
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
  if (indices.size() == 1 && indices.isConstant()) {
    int64_t index = indices.integers().front();
    if (-extents[axis] <= index && index < extents[axis])
      return reshape(
          slice(x, axis, index < 0 ? index + extents[axis] : index, 1), shape);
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
  shape[axis] = indices.dim(axis);
  require(indices.rank() == x.rank() &&
              broadcastShapes(shape, indices.shape()) == shape,
          "indices of {} do not suit data of {}", spell(indices.shape()),
          spell(x.shape()));
  auto subscripts = llvm::to_vector_of<Subscript>(llvm::seq(x.rank()));
  subscripts[axis] = indices;
  return lookUp(x, shape, subscripts);
}

Tensor atStep(const Tensor &x, int64_t step) {
  Graph &graph = x.graph();
  // A constant of one element would be written into the kernel's code.
  Access number{graph.integers(2, {step, step}, ElementType::I32),
                {graph.builder.getAffineConstantExpr(0)}};
  Shape shape = x.shape();
  shape.front() = 1;
  return squeeze(gatherAlong(x, view(number, shape), 0), 0);
}

} // namespace mlir::tw
