// Follows indices back to an argument of the model's function, and works out
// which of its elements they are.

#include "compiler/Import/Onnx/IndexRanges.h"

#include "compiler/Formula/Formula.h"
#include "compiler/Import/Builder/Views.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Tracing recurses, so indices that come a longer way are left to be clamped.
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
  SmallVector<int64_t> loops = generic.getStaticLoopRanges();
  AffineMap map = generic.getIndexingMapsArray().front();
  llvm::SmallDenseSet<unsigned> used;
  for (auto [index, extent] :
       llvm::zip_equal(map.getResults(), shapeOf(op->getOperand(0)))) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (extent > 1 && !(loop && loops[loop.getPosition()] == extent &&
                        used.insert(loop.getPosition()).second))
      return false;
  }
  return true;
}

/// The elements of an input that a view reads, as in the package format.
struct Elements {
  int64_t origin = 0;
  Integers extents;
  Integers strides;
};

std::optional<Elements> elementsRead(Value view, Value input) {
  if (view == input)
    return Elements{0, {elementsOf(input)}, {1}};
  FailureOr<Formula> traced = traceFormula(view, input);
  if (failed(traced))
    return std::nullopt;
  Formula formula = normalize(*traced);
  const Index &index =
      termsUnder(formula.result, Term::Kind::Read).front()->index;
  Elements elements{index.constant()};
  for (const Summand &summand : index.summands()) {
    if (summand.atom.kind != Atom::Kind::Variable)
      return std::nullopt;
    elements.extents.push_back(summand.atom.size);
    elements.strides.push_back(summand.scale);
  }
  if (ShapedType::getNumElements(elements.extents) > elementsOf(input))
    return std::nullopt;
  return elements;
}

func::FuncOp functionOf(BlockArgument input) {
  return cast<func::FuncOp>(input.getOwner()->getParentOp());
}

} // namespace

void IndexRanges::record(const Tensor &indices, int64_t extent,
                         StringRef name) {
  if (indices.size() == 0)
    return;
  SmallVector<Operation *> chain;
  Value source = indices.value();
  while (Operation *op = source.getDefiningOp()) {
    if (op->getNumOperands() == 0 || chain.size() == maxChain ||
        !isa<RankedTensorType>(op->getOperand(0).getType()))
      return;
    chain.push_back(op);
    source = op->getOperand(0);
  }
  auto input = cast<BlockArgument>(source);
  func::FuncOp function = functionOf(input);
  bool asUnsigned =
      function.getArgAttrOfType<PortAttr>(input.getArgNumber(), portAttrName)
          .getIsUnsigned();
  if (!llvm::all_of(
          chain, [&](Operation *op) { return keepsIndices(op, asUnsigned); }))
    return;
  auto *partial = llvm::find_if_not(chain, readsAll);
  std::optional<Elements> elements = elementsRead(
      partial == chain.end() ? source : (*partial)->getResult(0), source);
  if (elements)
    ranges[input].insert(IndexRangeAttr::get(
        function.getContext(), elements->origin, elements->extents,
        elements->strides, -extent, extent - 1,
        StringAttr::get(function.getContext(), name)));
}

void IndexRanges::add(StringRef type, const Node &node, StringRef name) {
  if (llvm::is_contained(
          {"Gather", "GatherElements", "Scatter", "ScatterElements"}, type)) {
    record(node.input(1), node.input(0).dim(node.integer("axis", 0)), name);
  } else if (type == "GatherND" || type == "ScatterND") {
    Tensor tuples = node.input(1);
    for (int64_t part : llvm::seq(tuples.dim(-1)))
      record(slice(tuples, tuples.axis(-1), part, 1),
             node.input(0).dim(node.integer("batch_dims", 0) + part), name);
  } else if (type == "RotaryEmbedding" && node.optionalInput(3)) {
    record(node.input(3), node.input(1).dim(0), name);
  }
}

void IndexRanges::attach() const {
  for (const auto &[input, list] : ranges)
    functionOf(input).setArgAttr(
        input.getArgNumber(), indexRangesAttrName,
        ArrayAttr::get(input.getContext(), list.getArrayRef()));
}

} // namespace mlir::tw
