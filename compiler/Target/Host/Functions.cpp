// Rewrites what upstream's lowering to LLVM would get wrong, slow or fatal.

#include "compiler/Target/Host/Stages.h"
#include "compiler/Target/Number.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw::host {
namespace {

using namespace arith;

bool isBool(Value value) { return getElementTypeOrSelf(value).isInteger(1); }

void makeBytes(Value value) {
  Type byte = IntegerType::get(value.getContext(), 8);
  auto shaped = dyn_cast<ShapedType>(value.getType());
  value.setType(shaped ? shaped.clone(byte) : byte);
}

/// LLVM would pack a vector of booleans into bits.
void storeBoolsAsBytes(gpu::GPUFuncOp function) {
  llvm::for_each(llvm::make_filter_range(function.getArguments(), isBool),
                 makeBytes);
  function.walk([](Operation *op) {
    OpBuilder builder(op);
    if (isa<memref::StoreOp, vector::StoreOp>(op) &&
        isBool(op->getOperand(0))) {
      Value flags = op->getOperand(0);
      op->setOperand(
          0, ExtUIOp::create(builder, op->getLoc(), flags.getType(), flags));
      makeBytes(op->getOperand(0));
    }
    if (!isa<memref::AllocaOp, memref::LoadOp, vector::LoadOp>(op) ||
        !isBool(op->getResult(0)))
      return;
    Value result = op->getResult(0);
    makeBytes(result);
    if (isa<memref::AllocaOp>(op))
      return;
    builder.setInsertionPointAfter(op);
    Value zero = ConstantOp::create(builder, op->getLoc(),
                                    builder.getZeroAttr(result.getType()));
    auto test =
        CmpIOp::create(builder, op->getLoc(), CmpIPredicate::ne, result, zero);
    result.replaceAllUsesExcept(test, test);
  });
}

/// x86 traps on a division by zero, and of the least integer by -1. A GPU gives
/// some number, and so does this.
Value divideSafely(Operation *op, const Number &x, const Number &y) {
  if (x.element().isIndex() || x.element().isInteger(1))
    return {};
  bool isSigned = isa<DivSIOp, RemSIOp>(op);
  Number negates = y.equals(isSigned ? -1 : 0);
  Number divisor = (y.equals(0) | negates).choose(y.like(1), y);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](DivSIOp) {
        return negates.choose(x.like(0) - x, x.apply<DivSIOp>(divisor));
      })
      .Case<RemSIOp, DivUIOp, RemUIOp>(
          [&](auto same) { return x.apply<decltype(same)>(divisor); });
}

Value expand(Operation *op, ArrayRef<Number> x) {
  return TypeSwitch<Operation *, Value>(op)
      // Fused only where the processor has the instruction.
      .Case(
          [&](math::FmaOp) { return x[0].apply<LLVM::FMulAddOp>(x[1], x[2]); })
      // LLVM's own also order the two zeros, at three times the cost.
      .Case([&](MaximumFOp) {
        return x[0].isNaN().choose(x[0], (x[0] > x[1]).choose(x[0], x[1]));
      })
      .Case([&](MinimumFOp) {
        return x[0].isNaN().choose(x[0], (x[0] < x[1]).choose(x[0], x[1]));
      })
      .Default([&](Operation *) { return divideSafely(op, x[0], x[1]); });
}

void expandArithmetic(gpu::GPUFuncOp function) {
  SmallVector<Operation *> found;
  function.walk([&](Operation *op) {
    if (isa<math::FmaOp, MaximumFOp, MinimumFOp, DivSIOp, RemSIOp, DivUIOp,
            RemUIOp>(op))
      found.push_back(op);
  });
  for (Operation *op : found)
    replaceOperation(op, [&](ArrayRef<Number> x) { return expand(op, x); });
}

void moveIntoFunction(gpu::GPUFuncOp launch, ModuleOp module) {
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  Block &body = launch.front();
  Value task = body.addArgument(builder.getIndexType(), module.getLoc());
  body.addArgument(builder.getType<LLVM::LLVMPointerType>(), module.getLoc());
  body.walk([&](gpu::GlobalIdOp id) {
    id.replaceAllUsesWith(task);
    id.erase();
  });
  auto function = func::FuncOp::create(
      builder, launch.getName(),
      builder.getFunctionType(body.getArgumentTypes(), {}));
  function.getBody().takeBody(launch.getBody());
  body.back().erase();
  builder.setInsertionPointToEnd(&body);
  func::ReturnOp::create(builder);
}

/// For the functions that LLVM lacks, or that MLIR would spell inexactly.
LogicalResult callLibrary(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target
      .addIllegalOp<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
                    math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>();
  return applyPartialConversion(module, target, std::move(patterns));
}

} // namespace

FailureOr<OwningOpRef<ModuleOp>> makeFunctions(gpu::GPUModuleOp module,
                                               NativeHalves native,
                                               ArrayRef<std::string> sets) {
  module.getContext()->loadDialect<LLVM::LLVMDialect>();
  OwningOpRef<gpu::GPUModuleOp> copy = module.clone();
  OwningOpRef<ModuleOp> result = ModuleOp::create(module.getLoc());
  for (auto launch : copy->getOps<gpu::GPUFuncOp>()) {
    holdShortFloatsAsBits(launch, native);
    lowerDots(launch, sets);
    expandArithmetic(launch);
    storeBoolsAsBytes(launch);
    moveIntoFunction(launch, *result);
  }
  if (failed(callLibrary(*result)))
    return failure();
  return result;
}

} // namespace mlir::tw::host
