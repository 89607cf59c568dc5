// A structured operation becomes one map or fold for each of its results, in
// the forms that the ONNX operators take, so that it fuses as they do.

#include "compiler/Formula/Structured.h"
#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Mlir/ScalarOps.h"
#include "compiler/Import/Mlir/ScalarProgram.h"
#include "compiler/Import/Mlir/SourceError.h"
#include "compiler/Import/Mlir/Translate.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tw {
namespace {

/// Whether `index` only adds loops, and scales or divides them by constants.
bool isPlain(AffineExpr index) {
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return constant.getValue() >= -maxTensorElements &&
           constant.getValue() <= maxTensorElements;
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return isa<AffineDimExpr>(index);
  auto right = dyn_cast<AffineConstantExpr>(binary.getRHS());
  bool suits = index.getKind() == AffineExprKind::Add ||
               (right && (index.getKind() == AffineExprKind::Mul ||
                          right.getValue() > 0));
  return suits && isPlain(binary.getLHS()) && isPlain(binary.getRHS());
}

/// The extent of each loop, on which all operands must agree.
Shape loopExtents(const Scope &scope, linalg::LinalgOp op) {
  Shape extents(op.getNumLoops(), -1);
  for (OpOperand &operand : op->getOpOperands()) {
    Shape shape = scope[operand.get()].shape();
    AffineMap map = op.getMatchingIndexingMap(&operand);
    require(map.getNumResults() == shape.size(),
            "expected {} dimensions in operand {}, found the shape {}",
            map.getNumResults(), operand.getOperandNumber(), spell(shape));
    for (auto [index, size] : llvm::zip_equal(map.getResults(), shape)) {
      require(isPlain(index), "an indexing map may only multiply by constants "
                              "and divide by positive ones, all of 32 bits");
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        continue;
      Extent &extent = extents[loop.getPosition()];
      require(extent == -1 ||
                  scope.graph.needEqual(
                      extent, size,
                      "its operands give a loop the extents {0} and {1}"),
              "loop d{} has the extent {}, but {} in operand {}",
              loop.getPosition(), extent, size, operand.getOperandNumber());
      if (extent == -1 || size.isFixed())
        extent = size;
    }
  }
  require(!llvm::is_contained(extents, -1),
          "every loop must index some operand's dimension by itself");
  return extents;
}

/// MLIR's verifier looks only at the first and last points of static shapes.
void checkBounds(const Scope &scope, linalg::LinalgOp op,
                 ArrayRef<Extent> extents) {
  Indices loops;
  for (auto [loop, extent] : llvm::enumerate(extents))
    loops.push_back(Index::variable(loop, extent));
  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         scope[operand.get()].shape())) {
      Interval range = apply(index, loops).range();
      require(index.getKind() == AffineExprKind::DimId ||
                  (scope.graph.needAtMost(0, range.low,
                                          "it would read from position {1}") &&
                   scope.graph.needAtMost(
                       range.high + 1, size,
                       "it needs a dimension of at least {0}, but has {1}")),
              "operand {} is indexed from {} to {} in a dimension of {}",
              operand.getOperandNumber(), range.low, range.high, size);
    }
}

/// A source's loops as the builder's: those of a result, and then a window.
struct Nest {
  Shape shape;
  Shape window;
  SmallVector<AffineExpr> loops;
};

/// A reduction of whole rows keeps its dimensions, with one element each.
Nest arrange(AffineMap output, ArrayRef<Extent> extents, bool reducesRows) {
  MLIRContext *context = output.getContext();
  AffineExpr zero = getAffineConstantExpr(0, context);
  Nest nest{.loops = SmallVector<AffineExpr>(extents.size(), zero)};
  SmallVector<AffineExpr> dims(output.getResults());
  if (reducesRows) {
    dims.assign(extents.size(), zero);
    for (AffineExpr index : output.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        dims[loop.getPosition()] = loop;
  }
  for (AffineExpr index : dims) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (loop)
      nest.loops[loop.getPosition()] =
          getAffineDimExpr(nest.shape.size(), context);
    nest.shape.push_back(loop ? extents[loop.getPosition()] : 1);
  }
  for (auto [loop, extent] : llvm::zip_equal(nest.loops, extents)) {
    if (loop != zero || extent == 1)
      continue;
    loop = getAffineDimExpr(nest.shape.size() + nest.window.size(), context);
    nest.window.push_back(extent);
  }
  return nest;
}

/// Whether `map` is some of the loops, in order, with zeros between them.
bool keepsOrder(AffineMap map) {
  SmallVector<unsigned> loops;
  for (AffineExpr index : map.getResults())
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      loops.push_back(loop.getPosition());
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::is_sorted(loops);
}

/// Reads `tensor` through `map`. A row's statistic is read as it was computed,
/// with its dimensions of one.
Access read(const Tensor &tensor, AffineMap map, const Nest &nest) {
  AffineMap moved = map.replaceDimsAndSymbols(
      nest.loops, {}, nest.shape.size() + nest.window.size(), 0);
  Access access{tensor, llvm::to_vector(moved.getResults())};
  if (!nest.window.empty() || !keepsOrder(moved) || splatOf(tensor) ||
      tensor.rank() == 0)
    return access;
  Shape aligned(nest.shape.size(), 1);
  for (AffineExpr index : moved.getResults())
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      aligned[loop.getPosition()] = nest.shape[loop.getPosition()];
  Tensor original = beforeReshapes(tensor);
  if (original.shape() != aligned || original.elements() != tensor.elements())
    return access;
  return broadcastAccess(original, tensor.graph().loops(aligned.size()),
                         aligned);
}

class ResultTranslator {
public:
  ResultTranslator(const Scope &scope, linalg::LinalgOp op, unsigned position)
      : scope(scope), op(op), output(op.getDpsInitOperand(position)),
        outputMap(op.getMatchingIndexingMap(output)),
        start(scope[output->get()]),
        yielded(op.getBlock()->getTerminator()->getOperand(position)) {}

  Tensor translate(ArrayRef<Extent> extents) {
    Nest nest = arrange(outputMap, extents, /*reducesRows=*/false);
    require(outputMap.isProjectedPermutation(/*allowZeroInResults=*/true) &&
                scope.graph.needEqual(nest.shape, start.shape()),
            "each dimension of a result must be indexed by a loop of its own");
    if (nest.window.empty())
      return program(yielded, nest).map(nest.shape);
    if (op.getNumDpsInputs() == 1 && keepsOrder(outputMap) &&
        op.getIndexingMapsArray().front().isIdentity())
      nest = arrange(outputMap, extents, /*reducesRows=*/true);
    return reshapeAfresh(reduce(nest), start.shape());
  }

private:
  ScalarProgram program(Value scalar, const Nest &nest) {
    ScalarProgram result(scope, op, scalar, nest.loops);
    for (auto [argument, operand] :
         llvm::zip(op.getBlock()->getArguments(), op->getOpOperands()))
      result.bind(argument, read(scope[operand.get()],
                                 op.getMatchingIndexingMap(&operand), nest));
    return result;
  }

  [[noreturn]] void refuseReduction() {
    throw SourceError(
        yielded.getDefiningOp() && op->isAncestor(yielded.getDefiningOp())
            ? yielded.getLoc()
            : op.getLoc(),
        "a reduction must yield the sum, product, minimum, maximum, 'and' or "
        "'or' of its output and a value that depends on no output");
  }

  Tensor reduce(const Nest &nest) {
    Operation *combiner = yielded.getDefiningOp();
    Block *body = op.getBlock();
    if (!combiner || !identityOf(combiner) ||
        body->getNumArguments() != op->getNumOperands() ||
        !llvm::is_contained(combiner->getOperands(),
                            op.getMatchingBlockArgument(output)))
      refuseReduction();
    bool partialFirst =
        combiner->getOperand(0) == op.getMatchingBlockArgument(output);
    ScalarProgram step = program(combiner->getOperand(partialFirst), nest);
    for (BlockArgument partial : op.getRegionOutputArgs())
      if (step.reads(partial))
        refuseReduction();
    require(start.type() != ElementType::Bool ||
                !isa<arith::MaxSIOp, arith::MinSIOp>(combiner),
            "a signed minimum or maximum is not supported on i1");

    Graph &graph = scope.graph;
    TypedAttr uniform = splatOf(start);
    Tensor first =
        graph.fill(start.type(), nest.shape,
                   uniform ? uniform : heldScalar(graph, identityOf(combiner)));
    Tensor folded = step.fold(first, nest.window, combiner->getName());
    if (uniform)
      return folded;
    return elementwise(start.type(), {folded, reshapeAfresh(start, nest.shape)},
                       [&](ImplicitLocOpBuilder &, ValueRange v) {
                         return emitScalar(graph, combiner, v);
                       });
  }

  const Scope &scope;
  linalg::LinalgOp op;
  OpOperand *output;
  AffineMap outputMap;
  Tensor start;
  Value yielded;
};

} // namespace

Results translateStructured(const Scope &scope, Operation *source) {
  auto op = cast<linalg::LinalgOp>(source);
  require(op.hasPureTensorSemantics(), "expected tensors, found a memref");
  Shape extents = loopExtents(scope, op);
  if (llvm::is_contained(extents, 0))
    return scope.all(op.getDpsInits());
  checkBounds(scope, op, extents);
  Results results;
  for (OpResult result : op->getResults())
    results.push_back(
        result.use_empty()
            ? scope[op.getDpsInits()[result.getResultNumber()]]
            : ResultTranslator(scope, op, result.getResultNumber())
                  .translate(extents));
  return results;
}

} // namespace mlir::tw
