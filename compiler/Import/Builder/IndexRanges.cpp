// Follows indices back to an argument of the model's function, and works out
// which of its elements they are.

#include "compiler/Import/Builder/IndexRanges.h"

#include "compiler/Formula/Formula.h"
#include "compiler/Formula/Structured.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Tracing recurses, so indices that come a longer way are left to a kernel's
/// check.
constexpr size_t maxChain = 64;

/// The operation of a generic that only converts elements, or its yield if it
/// only moves them. Null for any other.
Operation *soleOperation(linalg::GenericOp op) {
  Block *body = op.getBody();
  if (op.getNumDpsInputs() != 1 || op.getNumReductionLoops() > 0 ||
      body->getOperations().size() > 2)
    return nullptr;
  Operation *first = &body->front();
  return first->getNumOperands() == 1 &&
                 first->getOperand(0) == body->getArgument(0)
             ? first
             : nullptr;
}

/// Whether `op` hands on its operand's elements, and no valid index changes.
bool keepsIndices(Operation *op, bool asUnsigned) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
               tensor::ExtractSliceOp>(op);
  Operation *scalar = soleOperation(generic);
  if (auto narrowing = dyn_cast_if_present<arith::TruncIOp>(scalar))
    return narrowing.getType().isInteger(32);
  return isa_and_present<linalg::YieldOp>(scalar) ||
         (asUnsigned ? isa_and_present<arith::ExtUIOp>(scalar)
                     : isa_and_present<arith::ExtSIOp>(scalar));
}

/// Whether such an operation reads every element of its operand.
bool readsAll(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return !isa<tensor::ExtractSliceOp>(op);
  Shape loops = loopExtents(generic);
  AffineMap map = generic.getIndexingMapsArray().front();
  llvm::SmallDenseSet<unsigned> used;
  for (auto [index, extent] :
       llvm::zip_equal(map.getResults(), shapeOf(op->getOperand(0)))) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (extent != 1 && !(loop && loops[loop.getPosition()] == extent &&
                         used.insert(loop.getPosition()).second))
      return false;
  }
  return true;
}

/// The elements of an input that a view reads, as in the package format.
struct Elements {
  int64_t origin = 0;
  Integers extents;
  SmallVector<int64_t> strides;
};

std::optional<Elements> elementsRead(Value view, Value input) {
  if (view == input)
    return Elements{0, {elementsOf(input).typical()}, {1}};
  if (isOpen(view) || isOpen(input))
    return std::nullopt;
  FailureOr<Formula> traced = traceFormula(view, input);
  if (failed(traced))
    return std::nullopt;
  Formula formula = normalize(*traced);
  const Index &index =
      termsUnder(formula.result, Term::Kind::Read).front()->index;
  if (!index.isFixed())
    return std::nullopt;
  Elements elements{index.constant().fixed()};
  for (const Summand &summand : index.summands()) {
    if (summand.atom.kind != Atom::Kind::Variable)
      return std::nullopt;
    elements.extents.push_back(summand.atom.size.fixed());
    elements.strides.push_back(summand.scale.fixed());
  }
  if (ShapedType::getNumElements(elements.extents) > elementsOf(input).fixed())
    return std::nullopt;
  return elements;
}

} // namespace

bool recordIndexRange(const Tensor &indices, int64_t lowest, int64_t highest) {
  if (indices.isEmpty())
    return true;
  if (!indices.graph().open.course.isCertain())
    return false;
  SmallVector<Operation *> chain;
  Value source = indices.value();
  while (Operation *op = source.getDefiningOp()) {
    if (op->getNumOperands() == 0 || chain.size() == maxChain ||
        !isa<RankedTensorType>(op->getOperand(0).getType()))
      return false;
    chain.push_back(op);
    source = op->getOperand(0);
  }
  auto input = cast<BlockArgument>(source);
  func::FuncOp function = cast<func::FuncOp>(input.getOwner()->getParentOp());
  bool asUnsigned =
      function.getArgAttrOfType<PortAttr>(input.getArgNumber(), portAttrName)
          .getIsUnsigned();
  if (!llvm::all_of(
          chain, [&](Operation *op) { return keepsIndices(op, asUnsigned); }))
    return false;
  auto *partial = llvm::find_if_not(chain, readsAll);
  std::optional<Elements> elements = elementsRead(
      partial == chain.end() ? source : (*partial)->getResult(0), source);
  if (!elements)
    return false;
  ImplicitLocOpBuilder &builder = indices.graph().builder;
  llvm::SetVector<Attribute> ranges;
  if (auto earlier = function.getArgAttrOfType<ArrayAttr>(input.getArgNumber(),
                                                          indexRangesAttrName))
    ranges.insert_range(earlier);
  ranges.insert(IndexRangeAttr::get(builder.getContext(), elements->origin,
                                    elements->extents, elements->strides,
                                    lowest, highest,
                                    cast<NameLoc>(builder.getLoc()).getName()));
  function.setArgAttr(input.getArgNumber(), indexRangesAttrName,
                      builder.getArrayAttr(ranges.getArrayRef()));
  return true;
}

} // namespace mlir::tw
