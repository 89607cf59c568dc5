// Reads linalg and tensor operations into a formula, by asking the output for
// its element at symbolic indices and following that request to the inputs.

#include "compiler/Formula/Formula.h"

#include "compiler/Formula/Attention.h"
#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace mlir::tw {
namespace {

/// Where element `at` of a slice of that `shape` lies in the whole.
Indices sliced(OffsetSizeAndStrideOpInterface op, const Indices &at,
               ArrayRef<Extent> shape) {
  Indices whole = reshapeIndices(at, shape, extentsOf(op.getMixedSizes()));
  for (auto [index, offset, stride] :
       llvm::zip_equal(whole, extentsOf(op.getMixedOffsets()),
                       extentsOf(op.getMixedStrides())))
    index = index * stride + offset;
  return whole;
}

class Tracer {
public:
  Tracer(Formula &formula, ValueRange inputs)
      : formula(formula), inputs(inputs) {}

  const Term *element(Value tensor, const Indices &at) {
    auto key = std::pair(tensor.getAsOpaquePointer(), at);
    if (auto known = elements.find(key); known != elements.end())
      return known->second;
    return elements[key] = traceElement(tensor, at);
  }

  void setLoops(Value tensor) {
    formula.extents = shapeOf(tensor);
    formula.parallelLoops = formula.loopCount();
  }

  /// The loops are those of the slice before it is collapsed into rows.
  void traceInPlace(tensor::InsertSliceOp op) {
    Value source = op.getSource();
    if (auto collapse = source.getDefiningOp<tensor::CollapseShapeOp>())
      source = collapse.getSrc();
    setLoops(source);
    formula.destination =
        element(op.getDest(), sliced(op, formula.loops(), shapeOf(source)));
    formula.result = element(source, formula.loops());
  }

  void traceInPlace(ScatterOp op) {
    setLoops(op.getUpdates());
    Indices at = formula.loops();
    std::array<Extent, 3> grid = op.getGrid();
    Term old = *readOf(op.getBase());
    old.index = linearize({at[0], 0, at[2]}, grid);
    old.operands = {element(op.getTargets(), at)};
    old.lookups = {{grid[1], grid[2]}};
    formula.destination = formula.add(old);
    Block &body = op.getCombiner().front();
    DenseMap<Value, const Term *> scalars{
        {body.getArgument(0), formula.destination},
        {body.getArgument(1), element(op.getUpdates(), at)}};
    for (Operation &step : body.without_terminator()) {
      Term term{.kind = Term::Kind::Compute, .type = old.type, .op = &step};
      for (Value operand : step.getOperands())
        term.operands.push_back(scalars.at(operand));
      scalars[step.getResult(0)] = formula.add(term);
    }
    formula.result = scalars.at(body.back().getOperand(0));
  }

  bool hasFailed() const { return refused; }

private:
  /// One evaluation of a linalg.generic's body.
  struct Frame {
    linalg::GenericOp op;
    Indices loops;
    DenseMap<Value, const Term *> scalars;
  };

  /// Reports the first fault, and returns a stand-in so that tracing can end.
  const Term *refuse(Value value, const Twine &reason) {
    if (!std::exchange(refused, true))
      emitError(value.getLoc(), reason);
    return formula.add({.type = getElementTypeOrSelf(value)});
  }

  const Term *refuseOperation(Operation *op) {
    return refuse(op->getResult(0),
                  op->getName().getStringRef() + " is not supported here");
  }

  const Term *constant(TypedAttr value) {
    return formula.add({.type = value.getType(), .constant = value});
  }

  /// A Read of `tensor` at index zero, if it is an input.
  std::optional<Term> readOf(Value tensor) {
    auto found = llvm::find(inputs, tensor);
    if (found == inputs.end())
      return std::nullopt;
    return Term{.kind = Term::Kind::Read,
                .type = getElementTypeOrSelf(tensor),
                .input = unsigned(found - inputs.begin())};
  }

  const Term *traceElement(Value tensor, const Indices &at) {
    if (std::optional<Term> read = readOf(tensor)) {
      read->index = linearize(at, shapeOf(tensor));
      return formula.add(*read);
    }
    if (TypedAttr splat = splatValueOf(tensor))
      return constant(splat);
    return TypeSwitch<Operation *, const Term *>(tensor.getDefiningOp())
        .Case<linalg::GenericOp, tensor::PadOp, tensor::ExtractSliceOp>(
            [&](auto op) { return trace(op, at); })
        .Case([&](tensor::ConcatOp op) {
          return concatenated(op.getInputs(), op.getDim(), at);
        })
        .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>([&](auto) {
          Value source = beforeReshapes(tensor);
          return element(source,
                         reshapeIndices(at, shapeOf(tensor), shapeOf(source)));
        })
        .Case([&](tensor::EmptyOp op) {
          return constant(
              Builder(op).getZeroAttr(getElementTypeOrSelf(tensor)));
        })
        .Default([&](Operation *op) { return refuseOperation(op); });
  }

  Value beforeReshapes(Value tensor) const {
    while (!llvm::is_contained(inputs, tensor) &&
           isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
               tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    return tensor;
  }

  const Term *guard(ArrayRef<Bound> bounds, function_ref<const Term *()> inside,
                    function_ref<const Term *()> outside) {
    Term term{.kind = Term::Kind::Guard};
    for (const Bound &bound : bounds) {
      std::optional<bool> holds = bound.decide();
      if (holds == false)
        return outside();
      if (!holds.has_value())
        term.bounds.push_back(bound);
    }
    if (term.bounds.empty())
      return inside();
    term.operands = {inside(), outside()};
    term.type = term.operands[0]->type;
    return formula.add(term);
  }

  const Term *trace(tensor::PadOp op, const Indices &at) {
    TypedAttr padding;
    if (Value value = op.getConstantPaddingValue();
        !value || !matchPattern(value, m_Constant(&padding)))
      return refuse(op, "the padding value must be a constant");
    Indices inner;
    SmallVector<Bound> bounds;
    for (auto [index, low, extent] : llvm::zip_equal(
             at, extentsOf(op.getMixedLowPad()), shapeOf(op.getSource()))) {
      inner.push_back(index - low);
      bounds.push_back({inner.back(), extent});
    }
    return guard(
        bounds, [&] { return element(op.getSource(), inner); },
        [&] { return constant(padding); });
  }

  const Term *concatenated(ValueRange parts, unsigned dim, const Indices &at) {
    if (parts.size() == 1)
      return element(parts.front(), at);
    Extent extent = shapeOf(parts.front())[dim];
    Indices after = at;
    after[dim] = at[dim] - extent;
    return guard(
        Bound{at[dim], extent}, [&] { return element(parts.front(), at); },
        [&] { return concatenated(parts.drop_front(), dim, after); });
  }

  const Term *trace(tensor::ExtractSliceOp op, const Indices &at) {
    if (!llvm::all_of(op->getOperands().drop_front(), [](Value operand) {
          return operand.getDefiningOp<ExtentOp>();
        }))
      return refuse(op, "a slice's offsets and strides must be constants");
    return element(op.getSource(), sliced(op, at, shapeOf(op)));
  }

  const Term *trace(linalg::GenericOp op, const Indices &at) {
    AffineMap outputMap = op.getIndexingMapsArray().back();
    if (op.getNumResults() != 1 || !outputMap.isProjectedPermutation() ||
        outputMap.getNumResults() != op.getNumParallelLoops())
      return refuse(op.getResult(0), "expected one result, indexed by each of "
                                     "the parallel loops once");
    Frame frame{op, Indices(op.getNumLoops()), DenseMap<Value, const Term *>()};
    for (auto [position, index] : llvm::enumerate(at))
      frame.loops[outputMap.getDimPosition(position)] = index;
    Value yielded = op.getBody()->getTerminator()->getOperand(0);
    if (op.getNumReductionLoops() == 0)
      return scalar(frame, yielded);
    std::optional<AttentionMatch> match = matchAttention(op);
    if (match && !llvm::is_contained(inputs, match->weights->get()))
      if (const Term *fused = attention(frame, *match))
        return fused;
    return reduction(frame, yielded, at);
  }

  /// Gives `term` a new loop for each reduction loop of the frame.
  void addLoops(Frame &frame, Term &term) {
    for (auto [iterator, extent, index] :
         llvm::zip_equal(frame.op.getIteratorTypesArray(),
                         loopExtents(frame.op), frame.loops)) {
      if (iterator != utils::IteratorType::reduction)
        continue;
      term.loops.push_back(formula.loopCount());
      formula.extents.push_back(extent);
      index = formula.loop(term.loops.back());
    }
  }

  static Indices indicesOf(Frame &frame, OpOperand *operand) {
    Indices at;
    for (AffineExpr expr :
         frame.op.getMatchingIndexingMap(operand).getResults())
      at.push_back(apply(expr, frame.loops));
    return at;
  }

  /// Null if scores that are broadcast would make the rows too wide.
  const Term *attention(Frame &frame, const AttentionMatch &match) {
    Term term{.kind = Term::Kind::Attend,
              .type = getElementTypeOrSelf(match.scores),
              .zeroesNaN = match.zeroesNaN};
    addLoops(frame, term);
    term.operands = {
        element(match.scores, indicesOf(frame, match.weights)),
        element(match.values->get(), indicesOf(frame, match.values))};
    const Term *fused = formula.add(term);
    Extent width = formula.points(columnLoops(*fused));
    return width.isFixed() && width.atMost(maxValueWidth) ? fused : nullptr;
  }

  const Term *reduction(Frame &frame, Value yielded, const Indices &at) {
    linalg::GenericOp op = frame.op;
    Value partial = op.getRegionOutputArgs().front();
    Operation *combiner = yielded.getDefiningOp();
    TypedAttr identity = combiner ? identityOf(combiner) : TypedAttr();
    if (!identity || !partial.hasOneUse() || *partial.user_begin() != combiner)
      return refuse(op.getResult(0),
                    "a reduction must combine its values by a "
                    "sum, product, minimum, maximum, and or or");
    Term term{.kind = Term::Kind::Reduce,
              .type = yielded.getType(),
              .constant = identity,
              .op = combiner};
    addLoops(frame, term);
    Value value = combiner->getOperand(combiner->getOperand(0) == partial);
    term.operands = {element(op.getOutputs().front(), at),
                     scalar(frame, value)};
    return formula.add(term);
  }

  const Term *scalar(Frame &frame, Value value) {
    if (const Term *known = frame.scalars.lookup(value))
      return known;
    const Term *term = traceScalar(frame, value);
    return frame.scalars[value] = term;
  }

  const Term *traceScalar(Frame &frame, Value value) {
    if (TypedAttr known; matchPattern(value, m_Constant(&known)))
      return constant(known);
    if (auto extent = value.getDefiningOp<ExtentOp>())
      return formula.add({.kind = Term::Kind::Coordinate,
                          .type = value.getType(),
                          .index = extent.getExtent().getValue()});
    if (!frame.op.getRegion().isAncestor(value.getParentRegion()))
      return refuse(value, "a scalar used in a body must be a constant");
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand *operand = frame.op.getMatchingOpOperand(argument);
      if (!isa<RankedTensorType>(operand->get().getType()))
        return traceScalar(frame, operand->get());
      return element(operand->get(), indicesOf(frame, operand));
    }
    Operation *op = value.getDefiningOp();
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      return formula.add({.kind = Term::Kind::Coordinate,
                          .type = value.getType(),
                          .index = frame.loops[index.getDim()]});
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return lookup(frame, extract);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return innerSum(frame, loop);
    if (!(op->hasTrait<OpTrait::Vectorizable>() || isa<CheckOp>(op)) ||
        op->getNumResults() != 1)
      return refuseOperation(op);
    Term term{.kind = Term::Kind::Compute, .type = value.getType(), .op = op};
    for (Value operand : op->getOperands())
      term.operands.push_back(scalar(frame, operand));
    return formula.add(term);
  }

  /// Loops in a body, each directly in the last, that add to one integer.
  const Term *innerSum(Frame &frame, scf::ForOp outermost) {
    if (outermost.getNumResults() != 1)
      return refuseOperation(outermost);
    Value partial = outermost.getInitArgs().front();
    Term term{.kind = Term::Kind::Reduce,
              .type = partial.getType(),
              .operands = {scalar(frame, partial)}};
    Operation *step = outermost;
    while (auto loop = dyn_cast_if_present<scf::ForOp>(step)) {
      std::optional<int64_t> count = getConstantIntValue(loop.getUpperBound());
      if (!count || *count < 1 || !isZeroInteger(loop.getLowerBound()) ||
          !isOneInteger(loop.getStep()) ||
          loop.getInitArgs() != ValueRange(partial) ||
          !loop.getRegionIterArg(0).hasOneUse())
        return refuseOperation(loop);
      term.loops.push_back(formula.loopCount());
      formula.extents.push_back(*count);
      frame.scalars[loop.getInductionVar()] =
          formula.add({.kind = Term::Kind::Coordinate,
                       .type = loop.getInductionVar().getType(),
                       .index = formula.loop(term.loops.back())});
      partial = loop.getRegionIterArg(0);
      step = loop.getYieldedValues().front().getDefiningOp();
    }
    if (!isa_and_present<arith::AddIOp>(step) || step->getOperand(0) != partial)
      return refuseOperation(outermost);
    term.op = step;
    term.constant = identityOf(step);
    term.operands.push_back(scalar(frame, step->getOperand(1)));
    return formula.add(term);
  }

  /// The value of an index that follows evenly from loops.
  static std::optional<Index> linearValue(const Term *term) {
    if (term->kind == Term::Kind::Coordinate)
      return term->index;
    if (!term->type.isIndex())
      return std::nullopt;
    if (term->kind == Term::Kind::Constant)
      return term->constant ? std::optional(Index(
                                  cast<IntegerAttr>(term->constant).getInt()))
                            : std::nullopt;
    if (!isa_and_present<arith::AddIOp, arith::MulIOp>(term->op))
      return std::nullopt;
    std::optional<Index> left = linearValue(term->operands[0]);
    std::optional<Index> right = linearValue(term->operands[1]);
    if (!left || !right)
      return std::nullopt;
    if (isa<arith::AddIOp>(term->op))
      return *left + *right;
    return right->isConstant() ? std::optional(*left * right->constant())
                               : std::nullopt;
  }

  const Term *lookup(Frame &frame, tensor::ExtractOp op) {
    std::optional<Term> read = readOf(op.getTensor());
    if (!read)
      return refuse(op, "tensor.extract must read an input of its kernel");
    Shape shape = shapeOf(op.getTensor());
    for (auto [dim, index, extent] : llvm::enumerate(op.getIndices(), shape)) {
      Extent stride = productOf(ArrayRef(shape).drop_front(dim + 1));
      const Term *position = scalar(frame, index);
      if (std::optional<Index> known = linearValue(position);
          known && Bound{*known, extent}.decide() == true) {
        read->index = read->index + *known * stride;
        continue;
      }
      read->operands.push_back(position);
      read->lookups.push_back({extent, stride});
    }
    return formula.add(*read);
  }

  Formula &formula;
  ValueRange inputs;
  std::map<std::pair<void *, Indices>, const Term *> elements;
  bool refused = false;
};

} // namespace

FailureOr<Formula> traceFormula(Value output, ValueRange inputs) {
  Formula formula;
  for (Value input : inputs)
    formula.inputs.push_back({getElementTypeOrSelf(input), elementsOf(input)});
  Tracer tracer(formula, inputs);
  if (auto scatter = output.getDefiningOp<ScatterOp>()) {
    tracer.traceInPlace(scatter);
  } else if (auto insert = output.getDefiningOp<tensor::InsertSliceOp>()) {
    tracer.traceInPlace(insert);
  } else {
    tracer.setLoops(output);
    formula.result = tracer.element(output, formula.loops());
  }
  if (tracer.hasFailed())
    return failure();
  return formula;
}

FailureOr<Formula> traceFormula(KernelOp kernel) {
  FailureOr<Formula> formula =
      traceFormula(kernel.getOutput(), kernel.getInputs());
  if (failed(formula))
    return failure();
  for (int64_t input : kernel.getConstants())
    formula->inputs[input].isConstant = true;
  formula->typical.assign(kernel.getTypical().value_or(ArrayRef<int64_t>()));
  return formula;
}

} // namespace mlir::tw
