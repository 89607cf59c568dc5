// Where a model takes one index along a dimension, as a classifier takes its
// first token, the operations before it compute that index alone. From the
// outputs backwards, an operation whose users are all the same pick moves
// behind it, and picks from its own operands instead.

#include "compiler/Passes.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {

#define GEN_PASS_DEF_NARROWTOPICKS
#include "compiler/Passes.h.inc"

namespace {

/// A view of one index along one dimension, and of all of the others.
struct Pick {
  unsigned dim = 0;
  Extent index;

  Shape applyTo(Shape shape) const {
    shape[dim] = 1;
    return shape;
  }
  bool operator==(const Pick &) const = default;
};

/// Where a view's first element lies, if it keeps its elements' order and
/// spacing.
std::optional<Shape> offsetsOf(Operation *op) {
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return slice.hasUnitStride()
               ? std::optional(extentsOf(slice.getMixedOffsets()))
               : std::nullopt;
  auto view = dyn_cast<linalg::GenericOp>(op);
  if (!view || isReduction(op) || view.getNumDpsInputs() != 1 ||
      view.getBody()->front().getOperands() !=
          ValueRange(view.getRegionInputArgs()) ||
      !llvm::hasSingleElement(*view.getBody()) ||
      !view.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  Shape offsets;
  for (AffineExpr index : view.getIndexingMapsArray().front().getResults()) {
    auto offset = dyn_cast<AffineConstantExpr>(simplifyAffineExpr(
        index - getAffineDimExpr(offsets.size(), op->getContext()),
        view.getNumLoops(), 0));
    if (!offset || offsets.size() == view.getNumLoops())
      return std::nullopt;
    offsets.push_back(offset.getValue());
  }
  return offsets;
}

std::optional<Pick> matchPick(Operation *op) {
  std::optional<Shape> offsets = offsetsOf(op);
  for (unsigned dim = 0; offsets && dim < offsets->size(); ++dim) {
    Shape from = shapeOf(op->getOperand(0));
    if (Pick pick{dim, (*offsets)[dim]};
        from[dim] != 1 && pick.applyTo(from) == shapeOf(op->getResult(0)))
      return pick;
  }
  return std::nullopt;
}

class Narrower {
public:
  void visit(Operation *op) {
    // An index may be known, or known to exist, only in its own stage.
    if (isControl(op))
      return picks.clear();
    if (isOpTriviallyDead(op))
      return op->erase();
    if (op->getNumResults() != 1 || op->use_empty() ||
        op->hasAttr(storedAttrName))
      return;
    if (std::optional<Pick> own = matchPick(op)) {
      picks[op] = *own;
      return;
    }
    std::optional<Pick> pick = commonPick(op);
    OpBuilder builder(op);
    Value narrow = pick ? narrowed(builder, op, *pick) : Value();
    if (!narrow)
      return;
    for (Operation *user : llvm::to_vector(op->getUsers())) {
      user->getResult(0).replaceAllUsesWith(narrow);
      picks.erase(user);
      user->erase();
    }
    op->erase();
  }

private:
  std::optional<Pick> commonPick(Operation *op) const {
    std::optional<Pick> common;
    for (OpOperand &use : op->getUses()) {
      auto found = picks.find(use.getOwner());
      if (found == picks.end() || use.getOperandNumber() != 0 ||
          common.value_or(found->second) != found->second)
        return std::nullopt;
      common = found->second;
    }
    return common;
  }

  Value createPick(OpBuilder &builder, Value tensor, const Pick &pick) {
    Location location = tensor.getLoc();
    Shape shape = pick.applyTo(shapeOf(tensor));
    if (isUniform(tensor))
      return createUniform(builder, location, shape,
                           getElementTypeOrSelf(tensor), splatValueOf(tensor));
    Shape offsets(shape.size(), 0);
    offsets[pick.dim] = pick.index;
    Value slice = createSlice(builder, location, tensor, offsets, shape,
                              Shape(shape.size(), 1));
    if (slice != tensor)
      picks[slice.getDefiningOp()] = pick;
    return slice;
  }

  /// What `pick` takes of the result of `op`, or null if that is not to be had
  /// from picks of its operands.
  Value narrowed(OpBuilder &builder, Operation *op, const Pick &pick) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return narrowed(builder, generic, pick);
    Value result = op->getResult(0);
    Value source = beforeReshapes(result);
    if (source == result)
      return {};
    // A reshape must leave the dimension whole.
    Shape from = shapeOf(source);
    Shape to = shapeOf(result);
    for (unsigned dim : llvm::seq<unsigned>(from.size()))
      if (from[dim] == to[pick.dim] &&
          productOf(ArrayRef(from).drop_front(dim + 1)) ==
              productOf(ArrayRef(to).drop_front(pick.dim + 1)))
        return createReshape(builder, op->getLoc(),
                             createPick(builder, source, {dim, pick.index}),
                             pick.applyTo(to));
    return {};
  }

  Value narrowed(OpBuilder &builder, linalg::GenericOp op, const Pick &pick) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    auto loop = dyn_cast<AffineDimExpr>(maps.back().getResult(pick.dim));
    if (!loop || widensWeight(op))
      return {};
    bool isPlain = !op.walk([&](linalg::IndexOp index) {
                        return index.getDim() == loop.getPosition()
                                   ? WalkResult::interrupt()
                                   : WalkResult::advance();
                      }).wasInterrupted();
    for (AffineMap map : maps)
      for (AffineExpr index : map.getResults())
        isPlain &= index == loop || !index.isFunctionOfDim(loop.getPosition());
    if (!isPlain)
      return {};
    SmallVector<Value> operands(op->getOperands());
    for (auto [operand, map] : llvm::zip_equal(operands, maps))
      for (auto [dim, index] : llvm::enumerate(map.getResults()))
        if (index == loop)
          operand = createPick(builder, operand, {unsigned(dim), pick.index});
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(operands.back().getType());
    return copy->getResult(0);
  }

  /// Those of the current stage that have been seen or made.
  DenseMap<Operation *, Pick> picks;
};

struct NarrowToPicks : impl::NarrowToPicksBase<NarrowToPicks> {
  void runOnOperation() override {
    Narrower narrower;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(
             llvm::reverse(getOperation().front().without_terminator()))))
      narrower.visit(op);
  }
};

} // namespace
} // namespace mlir::tw
