// The tensor dialect, as the builder's views.

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Mlir/ScalarProgram.h"
#include "compiler/Import/Mlir/Translate.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
namespace {

/// The shape of `type`, with `sizes` for its open dimensions.
Shape shapeWith(const Scope &scope, RankedTensorType type, ValueRange sizes) {
  return scope.shape(getMixedValues(type.getShape(), sizes, type.getContext()));
}

/// The tensor of `shape` whose elements the region of `op` yields.
Tensor generate(const Scope &scope, Operation *op, ArrayRef<Extent> shape) {
  Value yielded = op->getRegion(0).front().getTerminator()->getOperand(0);
  return ScalarProgram(scope, op, yielded, scope.graph.loops(shape.size()))
      .map(shape);
}

/// Evenly spaced elements of a tensor.
struct Grid {
  Shape offsets;
  Shape sizes;
  Integers strides;
};

Grid gridOf(const Scope &scope, OffsetSizeAndStrideOpInterface op) {
  return {scope.known(op.getMixedOffsets()), scope.shape(op.getMixedSizes()),
          fixedExtents(scope.known(op.getMixedStrides()))};
}

Tensor extract(Tensor x, const Grid &grid) {
  for (int64_t axis : llvm::seq(x.rank()))
    x = slice(x, axis, grid.offsets[axis], grid.sizes[axis],
              grid.strides[axis]);
  return x;
}

/// `x` with `stride - 1` zeros after each of its elements along `axis`.
Tensor dilate(const Tensor &x, int64_t axis, int64_t stride) {
  Shape shape = x.shape();
  Shape split = shape;
  split.insert(split.begin() + axis + 1, 1);
  Shape before(split.size(), 0);
  Shape after = before;
  after[axis + 1] = stride - 1;
  shape[axis] *= stride;
  return reshape(pad(reshape(x, split), before, after), shape);
}

/// The tensor of `shape` that has `x` on `grid`, and zeros elsewhere.
Tensor spread(Tensor x, const Grid &grid, ArrayRef<Extent> shape) {
  Shape after;
  for (int64_t axis : llvm::seq(x.rank())) {
    if (!x.extent(axis).atMost(1) && grid.strides[axis] != 1) {
      require(grid.strides[axis] > 0, "expected a positive stride, found {}",
              grid.strides[axis]);
      x = dilate(x, axis, grid.strides[axis]);
    }
    after.push_back(shape[axis] - grid.offsets[axis] - x.extent(axis));
  }
  return pad(x, grid.offsets, after);
}

/// `x` on `grid`, and `background` elsewhere.
Tensor insert(const Tensor &x, const Grid &grid, const Tensor &background) {
  Tensor part = reshapeAfresh(x, grid.sizes);
  if (part.isEmpty())
    return background;
  // This refuses a grid that is out of bounds.
  extract(background, grid);
  Graph &graph = x.graph();
  Tensor inside = graph.fill(ElementType::Bool, grid.sizes,
                             graph.builder.getBoolAttr(true));
  return where(spread(inside, grid, background.shape()),
               spread(part, grid, background.shape()), background);
}

Tensor translatePad(const Scope &scope, tensor::PadOp op) {
  Tensor x = scope[op.getSource()];
  Shape before = scope.known(op.getMixedLowPad());
  Shape after = scope.known(op.getMixedHighPad());
  Shape shape = x.shape();
  for (auto [extent, low, high] : llvm::zip_equal(shape, before, after)) {
    require(scope.graph.needAtMost(0, low, "its padding would be {1}") &&
                scope.graph.needAtMost(0, high, "its padding would be {1}"),
            "the padding must not be negative");
    extent = scope.graph.asExtent(extent + low + high);
  }
  Tensor background = generate(scope, op, shape);
  // The builder takes the value as a double, which not every integer fits.
  if (TypedAttr uniform = splatOf(background)) {
    double value = scope.graph.fill(x.type(), {}, uniform).reals().front();
    if (scope.graph.scalarAttr(x.type(), value) == uniform)
      return pad(x, before, after, value);
  }
  return insert(x, {before, x.shape(), Integers(x.rank(), 1)}, background);
}

Tensor collapse(const Tensor &x, ArrayRef<ReassociationIndices> groups) {
  Shape shape;
  for (const ReassociationIndices &group : groups)
    shape.push_back(elementsIn(llvm::map_to_vector(
        group, [&](int64_t axis) { return x.extent(axis); })));
  return reshapeAfresh(x, shape);
}

Tensor fromElements(const Scope &scope, tensor::FromElementsOp op) {
  Results parts = scope.all(op.getElements());
  if (parts.empty())
    return scope.graph.fill(elementTypeOf(op.getType()), shapeOf(op.getType()),
                            {});
  for (Tensor &part : parts)
    part = reshapeAfresh(part, {1});
  return reshape(concat(parts, 0), shapeOf(op.getType()));
}

/// Gives a slice the rank of its type, by dropping dimensions of one.
Tensor dropDims(const Tensor &x, const llvm::SmallBitVector &dropped) {
  return squeeze(x, llvm::to_vector_of<int64_t>(dropped.set_bits()));
}

} // namespace

Tensor beforeReshapes(const Tensor &x) {
  Value value = x.value();
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return {x.graph(), value, x.type()};
}

Tensor reshapeAfresh(const Tensor &x, ArrayRef<Extent> shape) {
  if (TypedAttr uniform = splatOf(x);
      uniform && elementsIn(shape) == x.elements())
    return x.graph().fill(x.type(), shape, uniform);
  return x.shape() == shape ? x : reshape(beforeReshapes(x), shape);
}

Tensor translateTensorOp(const Scope &scope, Operation *source) {
  using namespace tensor;
  Graph &graph = scope.graph;
  auto first = [&] { return scope[source->getOperand(0)]; };
  return TypeSwitch<Operation *, Tensor>(source)
      .Case([&](CastOp) { return first(); })
      .Case([&](RankOp) {
        return graph.scalar(ElementType::I64, double(first().rank()));
      })
      .Case([&](DimOp op) {
        int64_t axis = fixedExtent(scope.known(op.getIndex()).front());
        return graph.number(ElementType::I64, first().extent(axis));
      })
      .Case([&](EmptyOp op) {
        ElementType type = elementTypeOf(op.getType());
        return graph.fill(type, scope.shape(op.getMixedSizes()),
                          graph.scalarAttr(type, 0));
      })
      .Case([&](SplatOp op) {
        Shape shape = shapeWith(scope, op.getType(), op.getDynamicSizes());
        TypedAttr uniform = splatOf(first());
        return uniform ? graph.fill(first().type(), shape, uniform)
                       : broadcast(first(), shape);
      })
      .Case([&](GenerateOp op) {
        return generate(scope, op,
                        shapeWith(scope, op.getType(), op.getDynamicExtents()));
      })
      .Case([&](FromElementsOp op) { return fromElements(scope, op); })
      .Case([&](CollapseShapeOp op) {
        return collapse(first(), op.getReassociationIndices());
      })
      .Case([&](ExpandShapeOp op) {
        return reshapeAfresh(first(), scope.shape(op.getMixedOutputShape()));
      })
      .Case([&](ReshapeOp op) {
        Shape shape = scope.known(op.getShape());
        for (Extent &extent : shape)
          extent = graph.asExtent(extent);
        return reshapeAfresh(first(), shape);
      })
      .Case([&](ConcatOp op) {
        return concat(scope.all(op.getInputs()), int64_t(op.getDim()));
      })
      .Case([&](PadOp op) { return translatePad(scope, op); })
      .Case([&](ExtractSliceOp op) {
        return dropDims(extract(first(), gridOf(scope, op)),
                        op.getDroppedDims());
      })
      .Case([&](InsertSliceOp op) {
        return insert(first(), gridOf(scope, op), scope[op.getDest()]);
      })
      .Case([&](InsertOp op) {
        Integers ones(op.getIndices().size(), 1);
        Grid grid{scope.known(getAsOpFoldResult(op.getIndices())),
                  asShape(ones), ones};
        return insert(first(), grid, scope[op.getDest()]);
      })
      .Default(Tensor());
}

} // namespace mlir::tw
