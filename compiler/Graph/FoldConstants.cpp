// Replaces what the host can compute from constants by its result, unless that
// would make the package larger for nothing.

#include "compiler/Passes.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tw {

#define GEN_PASS_DEF_FOLDCONSTANTS
#include "compiler/Passes.h.inc"

namespace {

/// A result of up to this many elements is folded even if its inputs are tiny.
constexpr int64_t smallConstant = int64_t(1) << 20;
/// A larger one may be this many times the size of its inputs.
constexpr int64_t maxGrowth = 8;

/// Whether `op` is a view that kernels read through at full speed. Leaving it
/// lets the uses of a weight share one copy.
bool isPlainView(Operation *op) {
  if (!isView(op) || isa<tensor::PadOp>(op))
    return false;
  bool divides = false;
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      generic && !op->hasAttr(inlinedAttrName))
    for (AffineExpr index : generic.getIndexingMapsArray().front().getResults())
      index.walk([&](AffineExpr part) {
        divides |= part.getKind() == AffineExprKind::Mod ||
                   part.getKind() == AffineExprKind::FloorDiv;
      });
  return !divides;
}

/// The elements of the stored constants that `tensor` is a view of.
int64_t storedElements(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isUniform(tensor))
    return 1;
  return isView(op) && !tensorsReadBy(op).empty()
             ? storedElements(op->getOperand(0))
             : elementsOf(tensor).fixed();
}

/// A view that a lookup reads would otherwise be copied in each run.
bool isWorthFolding(Operation *op) {
  Value result = op->getResult(0);
  if (op->hasTrait<OpTrait::ConstantLike>() || isUniform(result))
    return false;
  if (elementsOf(result) == 1)
    return true;
  int64_t inputs = 0;
  for (Value input : tensorsReadBy(op))
    inputs += storedElements(input);
  return (!isPlainView(op) ||
          llvm::any_of(op->getUsers(), llvm::IsaPred<tensor::ExtractOp>)) &&
         elementsOf(result).fixed() <=
             std::max(smallConstant, maxGrowth * inputs);
}

/// A lookup must read a stored tensor, so it takes over the widening or the
/// transposing of a weight.
void lookThrough(tensor::ExtractOp lookup, ConstantFolder &folder) {
  auto view = lookup.getTensor().getDefiningOp<linalg::GenericOp>();
  if (!view || !isView(view) || !folder.isConstant(lookup.getTensor()) ||
      view.hasIndexSemantics() ||
      !view.getIndexingMapsArray().back().isIdentity() ||
      !llvm::all_of(view.getIndexingMapsArray(), [](AffineMap map) {
        return map.isProjectedPermutation(/*allowZeroInResults=*/true);
      }))
    return;
  ImplicitLocOpBuilder b(lookup.getLoc(), lookup);
  IRMapping mapping;
  SmallVector<tensor::ExtractOp> sources;
  for (OpOperand *input : view.getDpsInputOperands()) {
    Value element = [&]() -> Value {
      if (TypedAttr splat = splatValueOf(input->get()))
        return arith::ConstantOp::create(b, splat);
      SmallVector<Value> at;
      for (AffineExpr index : view.getMatchingIndexingMap(input).getResults())
        if (auto dim = dyn_cast<AffineDimExpr>(index))
          at.push_back(lookup.getIndices()[dim.getPosition()]);
        else
          at.push_back(arith::ConstantIndexOp::create(b, 0));
      return sources.emplace_back(
          tensor::ExtractOp::create(b, input->get(), at));
    }();
    mapping.map(view.getMatchingBlockArgument(input), element);
  }
  for (Operation &op : view.getBody()->without_terminator())
    b.clone(op, mapping);
  lookup.replaceAllUsesWith(
      mapping.lookupOrDefault(view.getBody()->back().getOperand(0)));
  lookup.erase();
  for (tensor::ExtractOp source : sources)
    lookThrough(source, folder);
}

struct FoldConstants : impl::FoldConstantsBase<FoldConstants> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    {
      ConstantFolder constants;
      body.walk(
          [&](tensor::ExtractOp lookup) { lookThrough(lookup, constants); });
    }
    eraseUnused(body);

    // From the outputs backwards, so that only the last step of a chain of
    // constant operations is kept.
    ConstantFolder folder;
    DenseSet<Operation *> needed{body.getTerminator()};
    SmallVector<std::pair<Operation *, TypedAttr>> results;
    for (Operation &op : llvm::reverse(body)) {
      if (!needed.contains(&op) && !isControl(&op))
        continue;
      if (TypedAttr value = fold(folder, &op)) {
        results.emplace_back(&op, value);
        continue;
      }
      for (Value input : tensorsReadBy(&op))
        needed.insert(input.getDefiningOp());
    }
    for (auto [op, value] : results) {
      OpBuilder builder(op);
      op->replaceAllUsesWith(
          arith::ConstantOp::create(builder, op->getLoc(), value));
    }
    eraseUnused(body);
  }

  static TypedAttr fold(ConstantFolder &folder, Operation *op) {
    if (op->getNumResults() != 1 || !folder.isConstant(op->getResult(0)) ||
        !isWorthFolding(op))
      return {};
    Value result = op->getResult(0);
    FailureOr<ArrayRef<char>> bytes = folder.bytes(result);
    if (failed(bytes))
      return {};
    TypedAttr value =
        makeConstant(cast<RankedTensorType>(result.getType()), *bytes);
    folder.forgetLarge();
    return value;
  }
};

} // namespace
} // namespace mlir::tw
