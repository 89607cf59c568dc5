// Rewrites (contract(x, w) + b) * s + t, for constant w, b, s and t, into
// contract(x, w * s) + (b * s + t). FoldConstants then does the arithmetic.
// The two forms agree to rounding only for ordinary numbers, so the values
// decide whether it is done.
//
// It also moves a single factor from an operand of a product to the result,
// where the factor would otherwise take a kernel of its own.

#include "compiler/Passes.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Formula/Types.h"
#include "compiler/Graph/TensorOps.h"
#include "runtime/Base/Statistics.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {

#define GEN_PASS_DEF_FOLDSCALES
#include "compiler/Passes.h.inc"

namespace {

/// A tensor, and how some loops index it.
struct Indexed {
  Value tensor;
  AffineMap map;
};

/// An elementwise operation of a variable tensor and a broadcast constant.
struct WithConstant {
  linalg::GenericOp op;
  OpOperand *variable;
  OpOperand *constant;

  Indexed indexedConstant() {
    return {constant->get(), op.getMatchingIndexingMap(constant)};
  }
};

/// Makes `operand` of a linalg.generic read `replacement`.
void reread(OpOperand *operand, const Indexed &replacement) {
  auto op = cast<linalg::GenericOp>(operand->getOwner());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[operand->getOperandNumber()] = replacement.map;
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  operand->set(replacement.tensor);
}

bool spansLoopsOf(AffineMap wider, AffineMap narrower) {
  return llvm::all_of(narrower.getResults(), [&](AffineExpr index) {
    return isa<AffineConstantExpr>(index) ||
           llvm::is_contained(wider.getResults(), index);
  });
}

/// Whether `other` varies only along loops that index `target` directly.
bool canAbsorb(const Indexed &target, const Indexed &other) {
  return other.map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         spansLoopsOf(target.map, other.map);
}

/// `target`, combined with `other` by Op, and indexed as before.
template <typename Op>
Indexed absorb(OpBuilder &builder, const Indexed &target,
               const Indexed &other) {
  unsigned rank = target.map.getNumResults();
  SmallVector<AffineExpr> indices(other.map.getResults());
  for (AffineExpr &index : indices)
    if (isa<AffineDimExpr>(index))
      index = builder.getAffineDimExpr(*target.map.getResultPosition(index));
  AffineMap same = builder.getMultiDimIdentityMap(rank);
  Location location = other.tensor.getLoc();
  Value output = createEmpty(builder, location, shapeOf(target.tensor),
                             getElementTypeOrSelf(target.tensor));
  auto op = linalg::GenericOp::create(
      builder, location, output.getType(),
      ValueRange{target.tensor, other.tensor}, output,
      {same, AffineMap::get(rank, 0, indices, builder.getContext()), same},
      SmallVector(rank, utils::IteratorType::parallel),
      [](OpBuilder &body, Location at, ValueRange scalars) {
        linalg::YieldOp::create(
            body, at, Op::create(body, at, scalars[0], scalars[1]).getResult());
      });
  return {op.getResult(0), target.map};
}

/// Whether `value` is Op of its block's first two arguments.
template <typename Op>
bool combinesInputs(Value value) {
  auto op = value.getDefiningOp<Op>();
  return op && llvm::equal(op->getOperands(),
                           op->getBlock()->getArguments().take_front(2));
}

/// Weights times a larger factor could overflow in a sum whose terms cancel.
constexpr double maxFactor = 0x1p16;
/// Past this, or its inverse, a scaled weight is near the end of f32's range.
constexpr double maxScaledWeight = 0x1p100;
/// A sum is rounded to its bias's last digit, which shows if a shift then takes
/// most of the bias away again.
constexpr double maxCancellation = 16;
/// A much larger shift would round the bias before the sum has joined it.
constexpr double maxShiftGrowth = 1024;

class ScaleFolder {
public:
  /// Folds `op` into its producers if it can, and leaves it unused.
  void visit(linalg::GenericOp op) {
    OpBuilder builder(op);
    std::optional<WithConstant> step = match<arith::MulFOp>(op.getResult(0));
    if (step) {
      if (defer(*step) ||
          !scale(builder, step->variable->get(), step->indexedConstant()))
        return;
    } else {
      step = match<arith::AddFOp>(op.getResult(0));
      if (!step ||
          !shift(builder, step->variable->get(), step->indexedConstant()))
        return;
    }
    // The producers now read constants that were made here, so they move here.
    Value result = step->variable->get();
    Operation *producer = result.getDefiningOp();
    if (std::optional<WithConstant> bias = match<arith::AddFOp>(result))
      bias->variable->get().getDefiningOp()->moveBefore(op);
    producer->moveBefore(op);
    producer->setLoc(builder.getFusedLoc({producer->getLoc(), op.getLoc()}));
    op.getResult(0).replaceAllUsesWith(result);
    op->dropAllReferences();
    folded.push_back(op);
    constants.forgetLarge();
  }

  SmallVector<Operation *> folded;

private:
  template <typename Op>
  std::optional<WithConstant> match(Value tensor) {
    auto op = tensor.getDefiningOp<linalg::GenericOp>();
    if (!op || isReduction(op) || op.getNumDpsInputs() != 2 ||
        op.getNumResults() != 1 ||
        !op.getIndexingMapsArray().back().isIdentity() ||
        !combinesInputs<Op>(op.getBody()->getTerminator()->getOperand(0)))
      return std::nullopt;
    for (unsigned side : {0, 1}) {
      OpOperand *variable = op.getDpsInputOperand(side);
      OpOperand *constant = op.getDpsInputOperand(1 - side);
      if (op.getMatchingIndexingMap(variable).isIdentity() &&
          variable->get().hasOneUse() && variable->get().getDefiningOp() &&
          !constants.isConstant(variable->get()) &&
          constants.isConstant(constant->get()))
        return WithConstant{op, variable, constant};
    }
    return std::nullopt;
  }

  /// Whether it is a sum, from zero, of the products of its first two inputs.
  static bool sumsProducts(linalg::GenericOp op) {
    if (!op || !isReduction(op) || op.getNumDpsInputs() < 2 ||
        !isZeros(op.getOutputs().front()))
      return false;
    auto sum = op.getBody()
                   ->getTerminator()
                   ->getOperand(0)
                   .getDefiningOp<arith::AddFOp>();
    return sum && sum.getLhs() == op.getRegionOutputArgs().front() &&
           combinesInputs<arith::MulFOp>(sum.getRhs());
  }

  /// Whether `tensor` is a view of a part of another, as queries are where one
  /// layer makes them with the keys. No kernel could then scale it as it
  /// stores.
  static bool isPart(Value tensor) {
    for (Operation *op = tensor.getDefiningOp();
         op && isView(op) && isa<RankedTensorType>(op->getOperand(0).getType());
         op = op->getOperand(0).getDefiningOp())
      if (elementsOf(op->getResult(0)).typical() <
          elementsOf(op->getOperand(0)).typical())
        return true;
    return false;
  }

  /// Moves the factor of `step` past the product that alone uses it, and says
  /// whether it did.
  bool defer(WithConstant step) {
    Value scaled = step.op.getResult(0);
    Value factor = step.constant->get();
    if (!scaled.hasOneUse() || elementsOf(factor) != 1 ||
        !getElementTypeOrSelf(scaled).isF32() || !isPart(step.variable->get()))
      return false;
    OpOperand &use = *scaled.use_begin();
    auto product = dyn_cast<linalg::GenericOp>(use.getOwner());
    double size = 0;
    if (!sumsProducts(product) || product.getNumDpsInputs() != 2 ||
        !forEachElement(factor, [&](double x) { size = std::abs(x); }) ||
        !(size <= maxFactor && size * maxFactor >= 1))
      return false;
    use.set(step.variable->get());
    OpBuilder builder(product->getNextNode());
    Value sums = product.getResult(0);
    unsigned rank = shapeOf(sums).size();
    SmallVector<AffineExpr> zeros(shapeOf(factor).size(),
                                  builder.getAffineConstantExpr(0));
    Value result =
        absorb<arith::MulFOp>(
            builder, {sums, builder.getMultiDimIdentityMap(rank)},
            {factor, AffineMap::get(rank, 0, zeros, builder.getContext())})
            .tensor;
    sums.replaceAllUsesExcept(result, result.getDefiningOp());
    return true;
  }

  /// The constant operand of a sum of products that starts from zero.
  OpOperand *weightsOf(Value tensor) {
    auto op = tensor.getDefiningOp<linalg::GenericOp>();
    if (!sumsProducts(op))
      return nullptr;
    for (unsigned side : {1, 0})
      if (constants.isConstant(op.getInputs()[side]))
        return op.getDpsInputOperand(side);
    return nullptr;
  }

  /// Calls `visit` with each element, and says whether they could be had.
  bool forEachElement(Value tensor, function_ref<void(double)> visit) {
    FailureOr<ArrayRef<char>> bytes = constants.bytes(tensor);
    if (failed(bytes))
      return false;
    ScalarCodec codec(getElementTypeOrSelf(tensor));
    for (int64_t position : llvm::seq(elementsOf(tensor).fixed()))
      visit(codec.load(bytes->data(), position).real);
    return true;
  }

  /// Whether `tensor` times each of `factors` stays well within the floats.
  bool scalesSafely(Value tensor, Value factors) {
    double largest = 0;
    bool isSafe = true;
    return forEachElement(
               tensor,
               [&](double x) { largest = std::max(largest, std::abs(x)); }) &&
           forEachElement(factors,
                          [&](double factor) {
                            double scaled = largest * std::abs(factor);
                            isSafe &=
                                std::abs(factor) <= maxFactor &&
                                scaled <= maxScaledWeight &&
                                (scaled == 0 || scaled * maxScaledWeight >= 1);
                          }) &&
           isSafe;
  }

  /// A few elements of `total` are small by chance, so each may also be judged
  /// by the median, if that is no large number.
  bool shiftsSafely(Value bias, Value total) {
    std::vector<double> before;
    std::vector<double> after;
    if (!forEachElement(bias,
                        [&](double x) { before.push_back(std::abs(x)); }) ||
        !forEachElement(total,
                        [&](double x) { after.push_back(std::abs(x)); }) ||
        !llvm::all_of(after, [](double x) { return std::isfinite(x); }))
      return false;
    double usual = std::min(tilewright::quantile(after, 0.5), 1.0);
    return llvm::all_of(llvm::seq(before.size()), [&](size_t at) {
      return before[at] <= maxCancellation * std::max(after[at], usual) &&
             after[at] <= maxShiftGrowth * std::max(before[at], 1.0);
    });
  }

  static bool isNarrow(Value weights) {
    Operation *op = weights.getDefiningOp();
    auto widens = [](Operation *step) {
      return widensWeight(step) || step->hasAttr(inlinedAttrName);
    };
    while (isView(op) && !widens(op))
      op = op->getOperand(0).getDefiningOp();
    return widens(op);
  }

  /// A single factor stays, as it costs less than a second copy of the weights.
  /// So do those of narrow weights, which could not hold the products.
  bool scale(OpBuilder &builder, Value tensor, const Indexed &factor) {
    if (elementsOf(factor.tensor) == 1)
      return false;
    std::optional<WithConstant> bias = match<arith::AddFOp>(tensor);
    OpOperand *operand = weightsOf(bias ? bias->variable->get() : tensor);
    if (!operand || isNarrow(operand->get()) ||
        (bias && !canAbsorb(bias->indexedConstant(), factor)))
      return false;
    auto contraction = cast<linalg::GenericOp>(operand->getOwner());
    Indexed weights{operand->get(),
                    contraction.getMatchingIndexingMap(operand)};
    Indexed inLoops{
        factor.tensor,
        factor.map.compose(contraction.getIndexingMapsArray().back())};
    if (!canAbsorb(weights, inLoops) ||
        !scalesSafely(weights.tensor, factor.tensor) ||
        (bias && !scalesSafely(bias->constant->get(), factor.tensor)))
      return false;
    reread(operand, absorb<arith::MulFOp>(builder, weights, inLoops));
    if (bias)
      reread(bias->constant,
             absorb<arith::MulFOp>(builder, bias->indexedConstant(), factor));
    return true;
  }

  bool shift(OpBuilder &builder, Value tensor, const Indexed &amount) {
    std::optional<WithConstant> bias = match<arith::AddFOp>(tensor);
    if (!bias || !weightsOf(bias->variable->get()) ||
        !canAbsorb(bias->indexedConstant(), amount))
      return false;
    Indexed total =
        absorb<arith::AddFOp>(builder, bias->indexedConstant(), amount);
    if (!shiftsSafely(bias->constant->get(), total.tensor))
      return false;
    reread(bias->constant, total);
    return true;
  }

  ConstantFolder constants;
};

struct FoldScales : impl::FoldScalesBase<FoldScales> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    eraseUnused(body);
    ScaleFolder folder;
    for (linalg::GenericOp op :
         llvm::to_vector(body.getOps<linalg::GenericOp>()))
      folder.visit(op);
    for (Operation *op : folder.folded)
      op->erase();
    eraseUnused(body);
  }
};

} // namespace
} // namespace mlir::tw
