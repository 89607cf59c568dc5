// Matches, from the product backwards:
//
//   e = exp(scores - max(scores))
//   weights = e / sum(e), or e * (1 / sum(e))
//   weights = where(weights != weights, 0, weights), optionally

#include "compiler/Formula/Attention.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tw {
namespace {

/// Whether `op`'s body is an Op of its arguments, in order, and nothing more.
template <typename Op>
bool isJust(linalg::GenericOp op, ValueRange arguments) {
  return op.getBody()->getOperations().size() == 2 &&
         isa<Op>(op.getBody()->front()) &&
         llvm::equal(op.getBody()->front().getOperands(), arguments) &&
         op.getBody()->back().getOperand(0).getDefiningOp<Op>();
}

/// Whether each operand's dimension is read at that of the result, or has only
/// one element.
bool readsInPlace(linalg::GenericOp op, std::optional<unsigned> except = {}) {
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    ArrayRef<int64_t> shape = op.getShape(&operand);
    AffineMap map = op.getMatchingIndexingMap(&operand);
    return llvm::all_of(llvm::seq<unsigned>(shape.size()), [&](unsigned dim) {
      return dim == except || shape[dim] == 1 ||
             map.getResult(dim) == getAffineDimExpr(dim, op.getContext());
    });
  });
}

class Matcher {
public:
  explicit Matcher(unsigned axis) : axis(axis) {}

  std::optional<AttentionMatch> run(Value weights) {
    if (ValueRange choice = elementwise<arith::SelectOp>(weights);
        !choice.empty()) {
      if (!matchPattern(choice[1], m_AnyZeroFloat()) ||
          !isNaNTest(choice[0], choice[2]))
        return std::nullopt;
      match.zeroesNaN = true;
      weights = choice[2];
    }
    auto [powers, total] = quotient(weights);
    if (!powers || alongAxis<arith::AddFOp>(total) != powers)
      return std::nullopt;
    ValueRange exponent = elementwise<math::ExpOp>(powers);
    ValueRange difference =
        exponent.empty() ? exponent : elementwise<arith::SubFOp>(exponent[0]);
    if (difference.empty() ||
        alongAxis<arith::MaximumFOp>(difference[1]) != difference[0])
      return std::nullopt;
    match.scores = difference[0];
    return match;
  }

private:
  /// The inputs of `tensor`, if it is an Op of them.
  template <typename Op>
  ValueRange elementwise(Value tensor) {
    auto op = tensor.getDefiningOp<linalg::GenericOp>();
    if (!op || op.getNumReductionLoops() > 0 ||
        !isJust<Op>(op, op.getRegionInputArgs()) || !readsInPlace(op))
      return {};
    match.softmax.push_back(op);
    return op.getInputs();
  }

  /// The input of `tensor`, if it reduces all of the softmax's axis by Op.
  template <typename Op>
  Value alongAxis(Value tensor) {
    auto op = tensor.getDefiningOp<linalg::GenericOp>();
    if (!op || op.getNumReductionLoops() != 1 || op.getNumDpsInputs() != 1)
      return {};
    Value input = op.getInputs()[0];
    Shape kept = shapeOf(input);
    TypedAttr start = splatValueOf(op.getOutputs()[0]);
    if (axis >= kept.size() || !start)
      return {};
    kept[axis] = 1;
    if (!isJust<Op>(
            op, {op.getRegionOutputArgs()[0], op.getRegionInputArgs()[0]}) ||
        shapeOf(tensor) != kept || !readsInPlace(op, axis) ||
        op.getIndexingMapsArray()[0].getResult(axis) !=
            getAffineDimExpr(kept.size(), op.getContext()) ||
        arith::getNeutralElement(&op.getBody()->front()) != start)
      return {};
    match.softmax.push_back(op);
    return input;
  }

  std::pair<Value, Value> quotient(Value tensor) {
    if (ValueRange parts = elementwise<arith::DivFOp>(tensor); !parts.empty())
      return {parts[0], parts[1]};
    ValueRange factors = elementwise<arith::MulFOp>(tensor);
    ValueRange inverse =
        factors.empty() ? factors : elementwise<arith::DivFOp>(factors[1]);
    if (inverse.empty() || !matchPattern(inverse[0], m_OneFloat()))
      return {};
    return {factors[0], inverse[1]};
  }

  bool isNaNTest(Value test, Value tensor) {
    ValueRange sides = elementwise<arith::CmpFOp>(test);
    if (sides.empty() || sides[0] != tensor || sides[1] != tensor)
      return false;
    auto comparison =
        cast<arith::CmpFOp>(match.softmax.back()->getRegion(0).front().front());
    return comparison.getPredicate() == arith::CmpFPredicate::UNE ||
           comparison.getPredicate() == arith::CmpFPredicate::UNO;
  }

  unsigned axis;
  AttentionMatch match;
};

/// Whether `op` is a sum, from zero, of the products of its two inputs.
bool isPlainProduct(linalg::GenericOp op) {
  if (op.getNumReductionLoops() != 1 || op.getNumDpsInputs() != 2 ||
      op.getNumResults() != 1 || !isZeros(op.getOutputs()[0]))
    return false;
  ValueRange arguments = op.getBody()->getArguments();
  using namespace matchers;
  return matchPattern(
      op.getBody()->back().getOperand(0),
      m_Op<arith::AddFOp>(
          m_Val(arguments[2]),
          m_Op<arith::MulFOp>(m_Val(arguments[0]), m_Val(arguments[1]))));
}

std::optional<AttentionMatch> matchProductOfSoftmax(Operation *op) {
  auto product = dyn_cast<linalg::GenericOp>(op);
  if (!product || !isPlainProduct(product))
    return std::nullopt;
  Value weights = product.getInputs()[0];
  AffineMap map = product.getIndexingMapsArray()[0];
  SmallVector<unsigned> summed;
  product.getReductionDims(summed);
  std::optional<unsigned> axis =
      map.getResultPosition(getAffineDimExpr(summed[0], op->getContext()));
  if (!axis || !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  Extent width = 1;
  for (auto [loop, extent] : llvm::enumerate(loopExtents(product)))
    width *= map.isFunctionOfDim(loop) ? 1 : extent;
  std::optional<AttentionMatch> match = Matcher(*axis).run(weights);
  if (!match || !width.isFixed() || width.fixed() > maxValueWidth ||
      shapeOf(match->scores) != shapeOf(weights))
    return std::nullopt;

  match->weights = product.getDpsInputOperand(0);
  match->values = product.getDpsInputOperand(1);
  return match;
}

} // namespace

bool multipliesSoftmax(Operation *op) {
  return matchProductOfSoftmax(op).has_value();
}

std::optional<AttentionMatch> matchAttention(Operation *op) {
  std::optional<AttentionMatch> match = matchProductOfSoftmax(op);
  if (!match)
    return std::nullopt;
  for (Operation *step : match->softmax)
    for (OpOperand &use : step->getUses())
      if (&use != match->weights &&
          !llvm::is_contained(match->softmax, use.getOwner()))
        return std::nullopt;
  return match;
}

} // namespace mlir::tw
