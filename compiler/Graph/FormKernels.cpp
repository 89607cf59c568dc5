// Outlines each stored tensor's computation as a tw.kernel, and leaves a flat
// list of launches, and of any stages, in the model's function.

#include "compiler/Passes.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Graph/Fusion.h"
#include "compiler/Graph/Loops.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tw {

#define GEN_PASS_DEF_FORMKERNELS
#include "compiler/Passes.h.inc"

namespace {

/// The operations of one kernel, operands first, and the tensors that they
/// read. Both are ordered by structure alone, so that equal kernels come out
/// equal.
struct Group {
  explicit Group(Operation *root) { add(root); }

  void add(Operation *op) {
    if (ops.contains(op))
      return;
    llvm::SetVector<Value> captured;
    getUsedValuesDefinedAbove(op->getRegions(), captured);
    // A scatter's base is an argument apart, even if it is also read.
    for (Value value : op->getOperands().drop_back(isa<ScatterOp>(op) ? 1 : 0))
      follow(value, /*needsMemory=*/false);
    for (Value value : captured)
      follow(value, isa<RankedTensorType>(value.getType()));
    ops.insert(op);
  }

  /// Earlier roots have become launches by now.
  void follow(Value value, bool needsMemory) {
    Operation *producer = value.getDefiningOp();
    bool isWeight = isa<RankedTensorType>(value.getType()) &&
                    value.getDefiningOp<arith::ConstantOp>() &&
                    !isUniform(value);
    if (needsMemory || !producer || isWeight || isa<LaunchOp>(producer) ||
        isControl(producer))
      inputs.insert(value);
    else
      add(producer);
  }

  llvm::SetVector<Operation *> ops;
  llvm::SetVector<Value> inputs;
};

void outline(Operation *root, func::FuncOp function, StringRef name) {
  Group group(root);
  OpBuilder builder(function);
  SmallVector<Location> locations;
  for (Operation *op : group.ops)
    if (!isa<arith::ConstantOp, tensor::EmptyOp, tensor::SplatOp, ExtentOp>(op))
      locations.push_back(op->getLoc());
  Location location = builder.getFusedLoc(locations);
  SmallVector<int64_t> constants;
  for (auto [position, input] : llvm::enumerate(group.inputs))
    if (input.getDefiningOp<arith::ConstantOp>())
      constants.push_back(position);

  auto scatter = dyn_cast<ScatterOp>(root);
  auto kernel =
      KernelOp::create(builder, location, name, constants, StringAttr(),
                       bool(scatter), DenseI64ArrayAttr());
  Block *body = builder.createBlock(&kernel.getBody());
  IRMapping mapping;
  for (Value input : group.inputs)
    mapping.map(input, body->addArgument(input.getType(), location));
  for (Operation *op : group.ops)
    if (!mapping.contains(op->getResult(0)))
      builder.clone(*op, mapping);
  Value output = mapping.lookup(root->getResult(0));
  YieldOp::create(builder, location, output);
  SmallVector<Value> inputs = group.inputs.takeVector();
  if (scatter) {
    inputs.push_back(scatter.getBase());
    output.getDefiningOp<ScatterOp>().getBaseMutable().set(
        body->addArgument(scatter.getType(), location));
  }

  builder.setInsertionPoint(root);
  root->replaceAllUsesWith(
      LaunchOp::create(builder, location, root->getResult(0).getType(), name,
                       inputs, IntegerAttr(), bool(scatter)));
}

/// Makes `use` take a copy of its tensor.
Operation *copyFor(OpOperand &use) {
  OpBuilder builder(use.getOwner());
  use.set(createTranspose(
      builder, use.get(),
      llvm::to_vector(llvm::seq(std::ssize(shapeOf(use.get()))))));
  return use.get().getDefiningOp();
}

/// Whether a launch may overwrite the tensor of `use`, or a jump take it away:
/// a cache, or one that a kernel made or a jump brought, and that nothing reads
/// from then on, also under another name.
bool isLastUse(OpOperand &use, const Loops &loops) {
  Operation *producer = use.get().getDefiningOp();
  return isa_and_present<LaunchOp, StageOp, AliasOp>(producer) &&
         !loops.endOfOutermost(producer, use.getOwner()) &&
         llvm::all_of(use.get().getUses(), [&](OpOperand &other) {
           return &other == &use ||
                  (other.getOwner()->isBeforeInBlock(use.getOwner()) &&
                   !isa<AliasOp>(other.getOwner()));
         });
}

/// What the host reads lies in working memory, so a constant is copied there.
void copyConstantResults(Block &body) {
  for (Operation &op : body)
    for (OpOperand &use : op.getOpOperands())
      if (isa<func::ReturnOp, ReadOp>(op) && elementsOf(use.get()) != 0 &&
          isa_and_present<arith::ConstantOp, tensor::EmptyOp, tensor::SplatOp>(
              use.get().getDefiningOp()))
        copyFor(use);
}

/// The uses that take over a tensor's memory. A loop's exit takes what the loop
/// carries, which is its own.
SmallVector<OpOperand *> findTakeovers(Block &body) {
  SmallVector<OpOperand *> uses;
  for (Operation &op : body)
    for (OpOperand &use : op.getOpOperands())
      if (auto jump = dyn_cast<JumpOp>(op);
          jump ? !jump.getUnless() && elementsOf(use.get()) != 0
               : isUpdated(use))
        uses.push_back(&use);
  return uses;
}

/// A lookup and a scatter need their tensor in memory, where only a constant or
/// a launch can put it.
void storeOpenSplats(Block &body) {
  for (auto splat : llvm::to_vector(body.getOps<tensor::SplatOp>())) {
    OpBuilder builder(splat->getNextNode());
    splat.getResult().replaceUsesWithIf(
        createTranspose(builder, splat,
                        llvm::to_vector(llvm::seq(splat.getType().getRank()))),
        [](OpOperand &use) {
          return isa<tensor::ExtractOp>(use.getOwner()) ||
                 (isa<ScatterOp>(use.getOwner()) &&
                  use.getOperandNumber() == 2);
        });
  }
}

struct FormKernels : impl::FormKernelsBase<FormKernels> {
  void runOnOperation() override {
    unsigned count = 0;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      Block &body = function.front();
      storeOpenSplats(body);
      eraseUnused(body);
      copyConstantResults(body);
      DenseSet<Operation *> roots = findKernelRoots(body);
      auto form = [&](Operation *root) {
        outline(root, function, "kernel_" + std::to_string(count++));
      };
      for (Operation &op : body)
        if (roots.contains(&op))
          form(&op);
      eraseUnused(body);
      Loops loops(body);
      for (OpOperand *use : findTakeovers(body))
        if (!isLastUse(*use, loops)) {
          Operation *copy = copyFor(*use);
          form(copy);
          copy->erase();
        }
      eraseUnused(body);
    }
  }
};

} // namespace
} // namespace mlir::tw
