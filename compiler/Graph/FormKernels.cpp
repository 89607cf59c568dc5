// Outlines each stored tensor's computation as a tw.kernel, and leaves a flat
// list of launches in the model's function.

#include "compiler/Passes.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Graph/Fusion.h"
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
    for (Value value : op->getOperands())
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
    if (needsMemory || !producer || isWeight || isa<LaunchOp>(producer))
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
    if (!isa<arith::ConstantOp, tensor::EmptyOp>(op))
      locations.push_back(op->getLoc());
  Location location = builder.getFusedLoc(locations);
  SmallVector<int64_t> constants;
  for (auto [position, input] : llvm::enumerate(group.inputs))
    if (input.getDefiningOp<arith::ConstantOp>())
      constants.push_back(position);

  auto kernel =
      KernelOp::create(builder, location, name, constants, StringAttr());
  Block *body = builder.createBlock(&kernel.getBody());
  IRMapping mapping;
  for (Value input : group.inputs)
    mapping.map(input, body->addArgument(input.getType(), location));
  for (Operation *op : group.ops)
    if (!mapping.contains(op->getResult(0)))
      builder.clone(*op, mapping);
  YieldOp::create(builder, location, mapping.lookup(root->getResult(0)));

  builder.setInsertionPoint(root);
  root->replaceAllUsesWith(
      LaunchOp::create(builder, location, root->getResult(0).getType(), name,
                       group.inputs.getArrayRef(), IntegerAttr()));
}

/// Outputs lie in the arena, so a constant one is copied there.
void copyConstantOutputs(Operation *terminator) {
  OpBuilder builder(terminator);
  for (OpOperand &output : terminator->getOpOperands()) {
    Value tensor = output.get();
    if (elementsOf(tensor) > 0 &&
        isa_and_present<arith::ConstantOp, tensor::EmptyOp>(
            tensor.getDefiningOp()))
      output.set(createTranspose(
          builder, tensor,
          llvm::to_vector(llvm::seq(std::ssize(shapeOf(tensor))))));
  }
}

struct FormKernels : impl::FormKernelsBase<FormKernels> {
  void runOnOperation() override {
    unsigned count = 0;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      Block &body = function.front();
      eraseUnused(body);
      copyConstantOutputs(body.getTerminator());
      DenseSet<Operation *> roots = findKernelRoots(body);
      for (Operation &op : body)
        if (roots.contains(&op))
          outline(&op, function, "kernel_" + std::to_string(count++));
      eraseUnused(body);
    }
  }
};

} // namespace
} // namespace mlir::tw
