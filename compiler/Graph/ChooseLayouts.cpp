// Gives each tensor between kernels the innermost dimension that its producer
// vectorises best, which for a convolution is the channels. No copy results:
// the transposes go inside the kernels, where they become indexing.

#include "compiler/Passes.h"

#include "compiler/Formula/Formula.h"
#include "compiler/Graph/TensorOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tw {

#define GEN_PASS_DEF_CHOOSELAYOUTS
#include "compiler/Passes.h.inc"

namespace {

SmallVector<unsigned> parallelLoopsOf(const Formula &formula,
                                      const Term *term) {
  return llvm::filter_to_vector<12>(term->freeLoops, [&](unsigned loop) {
    return loop < formula.parallelLoops;
  });
}

/// The output dimension along which a contraction's weights vary. Weights can
/// be packed to suit any vector along it.
std::optional<unsigned> featureDimension(const Formula &formula,
                                         const Term &contraction) {
  ArrayRef<const Term *> factors = contraction.operands[1]->operands;
  for (unsigned side : {1, 0}) {
    auto reads = termsUnder(factors[side], Term::Kind::Read);
    bool areWeights =
        !reads.empty() && llvm::all_of(reads, [&](const Term *read) {
          return formula.inputs[read->input].isConstant;
        });
    const Term *weights = areWeights ? reads.front() : nullptr;
    SmallVector<unsigned> loops = parallelLoopsOf(formula, factors[side]);
    if (!weights || loops.empty())
      continue;
    return std::ranges::max(loops, {}, [&](unsigned loop) {
      return std::tuple(!factors[1 - side]->dependsOn(loop),
                        weights->index.stride(loop).has_value(),
                        formula.size(loop));
    });
  }
  return std::nullopt;
}

/// The output dimension along which the busiest input or table moves least, if
/// that is by `longestStep` or less.
std::optional<unsigned> inheritedDimension(const Formula &formula,
                                           int64_t longestStep) {
  std::optional<unsigned> best;
  std::pair<int64_t, int64_t> bestRank;
  for (const Term *read : termsUnder(formula.result, Term::Kind::Read)) {
    if (weightRead(formula, read) && read->lookups.empty())
      continue;
    for (unsigned loop : parallelLoopsOf(formula, read)) {
      int64_t step = firstStep(formula, read, loop);
      // Several elements come of each word.
      if (step == 0 && read->type.isInteger(32) && !read->index.stride(loop))
        step = 1;
      std::pair rank(formula.pointCount(read->freeLoops), -step);
      if (step > 0 && step <= longestStep && rank > bestRank)
        std::tie(best, bestRank) = std::pair(loop, rank);
    }
  }
  return best;
}

std::optional<unsigned> innermostDimension(const Formula &formula) {
  if (findAttention(formula))
    return std::nullopt;
  for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce)) {
    if (!isContraction(*reduce))
      continue;
    std::optional<unsigned> features = featureDimension(formula, *reduce);
    return features ? features : inheritedDimension(formula, 1);
  }
  return inheritedDimension(formula, std::numeric_limits<int64_t>::max());
}

/// Makes a kernel take `input` transposed by `order`.
void transposeInput(BlockArgument input, ArrayRef<int64_t> order) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(input.getUses()));
  input.setType(tensorType(applyPermutation(shapeOf(input), order),
                           getElementTypeOrSelf(input)));
  auto builder = OpBuilder::atBlockBegin(input.getOwner());
  Value original =
      createTranspose(builder, input, invertPermutationVector(order));
  for (OpOperand *use : uses) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(use->getOwner()))
      extract->setOperands(
          1, order.size(),
          applyPermutation(llvm::to_vector(extract.getIndices()), order));
    else
      use->set(original);
  }
  eraseUnused(*input.getOwner());
}

struct ChooseLayouts : impl::ChooseLayoutsBase<ChooseLayouts> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    DenseMap<LaunchOp, KernelOp> kernels;
    DenseSet<KernelOp> launched;
    SmallVector<LaunchOp> launches;
    getOperation().walk([&](LaunchOp launch) { launches.push_back(launch); });
    for (LaunchOp launch : launches) {
      kernels[launch] = symbols.lookup<KernelOp>(launch.getKernel());
      if (!launched.insert(kernels[launch]).second) {
        launch.emitError("expected one launch of each kernel, found more");
        return signalPassFailure();
      }
    }
    for (LaunchOp launch : launches)
      if (failed(layOut(launch, kernels)))
        return signalPassFailure();
  }

  static LogicalResult layOut(LaunchOp launch,
                              const DenseMap<LaunchOp, KernelOp> &kernels) {
    if (launch.getInPlace() || !isOnlyRead(launch))
      return success();
    KernelOp kernel = kernels.at(launch);
    FailureOr<Formula> formula = traceFormula(kernel);
    if (failed(formula))
      return failure();
    std::optional<unsigned> innermost = innermostDimension(*formula);
    ArrayRef<Extent> shape = formula->parallelExtents();
    if (!innermost || productOf(shape.drop_front(*innermost + 1)) == 1)
      return success();

    auto order = llvm::to_vector(llvm::seq(std::ssize(shape)));
    llvm::erase(order, *innermost);
    order.push_back(*innermost);
    Operation *yield = kernel.getBody().front().getTerminator();
    OpBuilder builder(yield);
    yield->setOperand(0, createTranspose(builder, kernel.getOutput(), order));
    launch->getResult(0).setType(kernel.getOutput().getType());
    for (OpOperand &use : launch->getUses()) {
      KernelOp consumer = kernels.at(cast<LaunchOp>(use.getOwner()));
      transposeInput(consumer.getInputs()[use.getOperandNumber()], order);
    }
    return success();
  }
};

} // namespace
} // namespace mlir::tw
