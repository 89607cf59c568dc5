// Stores f32 weights, and the f32 tensors between kernels, as f16. Kernels
// widen what they read and round what they write, so their sums stay in f32. A
// tensor keeps its type if f16 would not serve:
//
// - the model's inputs and outputs, and what a scatter updates;
// - weights outside the range of f16, and whatever is computed from such
//   numbers by adding and multiplying, as attention masks are;
// - plain sums, such as a variance, and powers of e, which may overflow;
// - a few computed numbers, such as a scale, as that would save nothing;
// - whatever becomes an index, an integer or an angle, back to the last real
//   layer;
// - those that the model marks as exact, as training does its gradients;
// - results that the caller has seen to come near the limit.
//
// Where any other result may overflow, its kernel checks that it does not.

#include "compiler/Passes.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Formula.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Formula/Types.h"
#include "compiler/Graph/TensorOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {

#define GEN_PASS_DEF_STOREHALVES
#include "compiler/Passes.h.inc"

namespace {

constexpr double largestHalf = 65504;
/// The least number that rounds to infinity.
constexpr float leastOverflow = 65520;
/// Below this, f16 has fewer than all its digits.
constexpr double smallestNormalHalf = 0x1p-14;

/// A tensor of fewer elements is a few numbers, and a sum of fewer steps no
/// real layer.
constexpr int64_t few = 16;

bool isHuge(double number) {
  return std::isfinite(number) && std::abs(number) > largestHalf;
}

RankedTensorType withElement(Value tensor, Type element) {
  return cast<RankedTensorType>(tensor.getType()).clone(element);
}

/// Whether the term's value cannot be finite and yet too large for f16.
bool fitsHalves(const Term *root) {
  DenseSet<const Term *> fitting;
  for (const Term *term : termsUnder(root)) {
    auto fit = [&](size_t first) {
      return llvm::all_of(
          llvm::drop_begin(term->operands, first),
          [&](const Term *part) { return fitting.contains(part); });
    };
    auto number = dyn_cast_if_present<FloatAttr>(term->constant);
    bool picks =
        term->kind == Term::Kind::Guard ||
        isa_and_present<arith::MaximumFOp, arith::MinimumFOp, arith::ExtFOp,
                        arith::NegFOp, math::AbsFOp>(term->op);
    if (term->type.isF16() || (picks && fit(0)) ||
        (term->kind == Term::Kind::Constant && number &&
         !isHuge(number.getValueAsDouble())) ||
        ((term->kind == Term::Kind::Attend ||
          isa_and_present<arith::SelectOp>(term->op)) &&
         fit(1)) ||
        isa_and_present<math::TanhOp, math::ErfOp>(term->op))
      fitting.insert(term);
  }
  return fitting.contains(root);
}

/// An infinity is no overflow: f32 has it too.
Value checkOverflow(ImplicitLocOpBuilder b, Value x) {
  Value size = math::AbsFOp::create(b, x);
  auto is = [&](arith::CmpFPredicate predicate, float edge) {
    return arith::CmpFOp::create(
        b, predicate, size,
        arith::ConstantOp::create(b, b.getF32FloatAttr(edge)));
  };
  Value isPast = is(arith::CmpFPredicate::OGE, leastOverflow);
  return CheckOp::create(
      b, x.getType(), x,
      arith::AndIOp::create(b, isPast, is(arith::CmpFPredicate::OLT, INFINITY)),
      b.getStringAttr(
          "a value is too large for f16; compile with --check-inputs "
          "like these inputs, or without --precision f16"));
}

Value convert(OpBuilder &builder, Value tensor, Type element,
              bool checks = false) {
  Location location = tensor.getLoc();
  RankedTensorType type = withElement(tensor, element);
  Value empty = createEmpty(builder, location, shapeOf(tensor), element);
  return linalg::GenericOp::create(
             builder, location, type, tensor, empty,
             SmallVector<AffineMap>(
                 2, builder.getMultiDimIdentityMap(type.getRank())),
             SmallVector<utils::IteratorType>(type.getRank(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &b, Location, ValueRange x) {
               linalg::YieldOp::create(
                   b, location,
                   convertScalarToDtype(
                       b, location,
                       checks ? checkOverflow({location, b}, x[0]) : x[0],
                       element,
                       /*isUnsignedCast=*/false));
             })
      .getResult(0);
}

void narrowInput(BlockArgument input) {
  auto builder = OpBuilder::atBlockBegin(input.getOwner());
  auto uses = llvm::to_vector(llvm::make_pointer_range(input.getUses()));
  input.setType(withElement(input, builder.getF16Type()));
  Value wide;
  for (OpOperand *use : uses) {
    // A lookup must read the stored tensor itself.
    auto lookup = dyn_cast<tensor::ExtractOp>(use->getOwner());
    if (!lookup) {
      wide = wide ? wide : convert(builder, input, builder.getF32Type());
      use->set(wide);
      continue;
    }
    lookup.getResult().setType(builder.getF16Type());
    OpBuilder after(lookup->getNextNode());
    auto widened = arith::ExtFOp::create(
        after, lookup.getLoc(), builder.getF32Type(), lookup.getResult());
    lookup.getResult().replaceAllUsesExcept(widened, widened);
  }
}

class HalfStorage {
public:
  explicit HalfStorage(ModuleOp module) : symbols(module) {}

  LogicalResult run(func::FuncOp function, ArrayRef<int64_t> wideLaunches) {
    for (auto [number, launch] : llvm::enumerate(function.getOps<LaunchOp>()))
      if (llvm::is_contained(wideLaunches, number))
        kept.insert(launch);
    for (Operation &op : function.front()) {
      if (auto constant = dyn_cast<arith::ConstantOp>(op);
          constant && isF32(constant) && failed(survey(constant)))
        return failure();
      if (auto launch = dyn_cast<LaunchOp>(op);
          launch && failed(survey(launch)))
        return failure();
    }
    // Consumers come later, so this reaches each tensor after all its uses.
    for (const auto &[tensor, inputs] : llvm::reverse(sources))
      if (exact.contains(tensor))
        exact.insert_range(inputs);
    kept.insert_range(exact);
    for (Operation &op : function.front())
      if (isa<arith::ConstantOp, LaunchOp>(op) && isF32(op.getResult(0)) &&
          !kept.contains(op.getResult(0)) && !huge.contains(op.getResult(0)) &&
          isOnlyRead(op.getResult(0)) && !padsWideTensor(op.getResult(0)))
        narrow(&op);
    return success();
  }

private:
  static bool isF32(Value tensor) {
    return getElementTypeOrSelf(tensor).isF32();
  }

  /// Its source comes earlier, so its type is settled.
  bool padsWideTensor(Value tensor) const {
    Value source = padded.lookup(tensor);
    return source && isF32(source);
  }

  KernelOp kernelOf(Operation *launch) {
    return symbols.lookup<KernelOp>(cast<LaunchOp>(launch).getKernel());
  }

  static FailureOr<ArrayRef<float>> numbersOf(arith::ConstantOp constant,
                                              std::vector<char> &storage) {
    FailureOr<ArrayRef<char>> bytes = bytesOf(constant.getValue(), storage);
    if (failed(bytes))
      return failure();
    return ArrayRef(reinterpret_cast<const float *>(bytes->data()),
                    bytes->size() / sizeof(float));
  }

  LogicalResult survey(arith::ConstantOp constant) {
    std::vector<char> storage;
    FailureOr<ArrayRef<float>> numbers = numbersOf(constant, storage);
    if (failed(numbers))
      return failure();
    float largest = 0;
    for (float number : *numbers)
      largest =
          std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
    if (isHuge(largest))
      huge.insert(constant);
    if (largest > 0 && largest < smallestNormalHalf)
      kept.insert(constant);
    return success();
  }

  bool mayBeHuge(const Term *term, LaunchOp launch,
                 const DenseSet<const Term *> &earlier) const {
    auto isEarlier = [&](const Term *operand) {
      return earlier.contains(operand);
    };
    if (auto number = dyn_cast_if_present<FloatAttr>(term->constant);
        number && term->kind == Term::Kind::Constant)
      return isHuge(number.getValueAsDouble());
    if (term->kind == Term::Kind::Read)
      return huge.contains(launch.getInputs()[term->input]);
    bool passesOn = term->kind == Term::Kind::Guard ||
                    isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                                    arith::NegFOp, arith::SelectOp>(term->op);
    // A maximum or a minimum with a huge constant is a clamp that does nothing.
    bool chooses =
        isa_and_present<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
                        arith::MinNumFOp>(term->op);
    return llvm::any_of(term->operands, [&](const Term *operand) {
      return isEarlier(operand) &&
             (passesOn || (chooses && operand->kind != Term::Kind::Constant));
    });
  }

  LogicalResult survey(LaunchOp launch) {
    FailureOr<Formula> formula = traceFormula(kernelOf(launch));
    if (failed(formula))
      return failure();
    DenseSet<const Term *> hugeTerms;
    for (const Term *term : termsUnder(formula->result)) {
      if (mayBeHuge(term, launch, hugeTerms))
        hugeTerms.insert(term);
      if (term->kind == Term::Kind::Reduce &&
          isa<arith::AddFOp, arith::MulFOp>(term->op) &&
          !isContraction(*term) &&
          formula->points(term->freeLoops) == elementsOf(launch))
        kept.insert(launch);
      if (isa_and_present<arith::FPToSIOp, arith::FPToUIOp, arith::RemFOp,
                          math::FloorOp, math::CeilOp, math::RoundOp,
                          math::RoundEvenOp, math::TruncOp, math::SinOp,
                          math::CosOp, math::TanOp>(term->op))
        for (const Term *read : termsUnder(term, Term::Kind::Read))
          exact.insert(launch.getInputs()[read->input]);
    }
    Operation *root = kernelOf(launch).getOutput().getDefiningOp();
    // A layout is a transpose of the root.
    if (root && isView(root) && !root->hasAttr(exactAttrName) &&
        root->getNumOperands() > 0)
      root = root->getOperand(0).getDefiningOp();
    const Term *unpadded = formula->result;
    while (unpadded->kind == Term::Kind::Guard &&
           unpadded->operands[1]->kind == Term::Kind::Constant)
      unpadded = unpadded->operands[0];
    if ((root && root->hasAttr(exactAttrName)) ||
        elementsOf(launch).typical() < few || launch.getInPlace() ||
        isa_and_present<math::ExpOp>(unpadded->op))
      kept.insert(launch);
    if (unpadded != formula->result && unpadded->kind == Term::Kind::Read)
      padded[launch] = launch.getInputs()[unpadded->input];
    if (llvm::none_of(loopOwnersUnder(formula->result), [&](const Term *owner) {
          return formula->pointCount(owner->loops) >= few &&
                 (owner->kind == Term::Kind::Attend || isContraction(*owner));
        }))
      sources.emplace_back(launch, launch.getInputs());
    if (hugeTerms.contains(formula->result) ||
        (launch.getInPlace() && huge.contains(launch.getInputs().back())))
      huge.insert(launch);
    return success();
  }

  void narrow(Operation *op) {
    Value tensor = op->getResult(0);
    RankedTensorType type =
        withElement(tensor, Float16Type::get(op->getContext()));
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      std::vector<char> storage;
      ArrayRef<float> numbers = *numbersOf(constant, storage);
      std::vector<char> bytes(2 * numbers.size());
      ScalarCodec codec(type.getElementType());
      for (auto [position, number] : llvm::enumerate(numbers))
        codec.store(bytes.data(), int64_t(position), {.real = number});
      constant.setValueAttr(makeConstant(type, bytes));
    } else {
      Operation *yield = kernelOf(op).getBody().front().getTerminator();
      OpBuilder builder(yield);
      yield->setOperand(
          0, convert(builder, yield->getOperand(0), type.getElementType(),
                     !fitsHalves(traceFormula(kernelOf(op))->result)));
    }
    tensor.setType(type);
    for (OpOperand &use : tensor.getUses())
      narrowInput(kernelOf(use.getOwner()).getInputs()[use.getOperandNumber()]);
  }

  SymbolTable symbols;
  /// Tensors that may hold numbers beyond f16, and those kept for other
  /// reasons.
  DenseSet<Value> huge;
  DenseSet<Value> kept;
  /// The source of each tensor that is only a padded copy.
  DenseMap<Value, Value> padded;
  /// Tensors whose every digit counts; and for each that is no real layer's,
  /// its inputs.
  DenseSet<Value> exact;
  SmallVector<std::pair<Value, ValueRange>> sources;
};

struct StoreHalves : impl::StoreHalvesBase<StoreHalves> {
  using StoreHalvesBase::StoreHalvesBase;
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(HalfStorage(getOperation())
                     .run(function, llvm::to_vector(wideLaunches))))
        signalPassFailure();
  }
};

} // namespace
} // namespace mlir::tw
