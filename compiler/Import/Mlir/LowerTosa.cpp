// The steps of MLIR's TOSA pipeline, each allowed to leave operations behind.

#include "compiler/Import/Mlir/LowerTosa.h"

#include "compiler/Import/Mlir/Scope.h"
#include "compiler/Import/Mlir/SourceError.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::tw {
namespace {

bool isTosa(Operation *op) {
  return isa_and_present<tosa::TosaDialect>(op->getDialect());
}

SmallVector<Operation *> findTosa(ModuleOp module) {
  SmallVector<Operation *> found;
  module.walk([&](Operation *op) {
    if (isTosa(op))
      found.push_back(op);
  });
  return found;
}

/// The patterns take for granted what is checked here.
void checkTypes(Operation *op) {
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes())) {
    auto tensor = dyn_cast<TensorType>(type);
    if (!tensor)
      continue;
    elementTypeOf(tensor);
    require(tensor.hasRank(), "the rank of {} cannot be inferred; state it",
            spell(type));
    require(!llvm::is_contained(tensor.getShape(), 0),
            "TOSA does not allow the empty {}", spell(type));
    if (tensor.hasStaticShape())
      elementCount(tensor.getShape());
  }
}

void convert(ModuleOp module,
             function_ref<void(RewritePatternSet &)> populate) {
  MLIRContext &context = *module.getContext();
  ConversionTarget target(context);
  for (Dialect *dialect : context.getLoadedDialects())
    if (!isa<tosa::TosaDialect>(dialect))
      target.addLegalDialect(dialect->getNamespace());
  // A pattern may make TOSA operations for a later step. With no answer, an
  // operation is converted if a pattern takes it, and is otherwise left.
  DenseSet<Operation *> original(llvm::from_range, findTosa(module));
  target.addDynamicallyLegalDialect<tosa::TosaDialect>(
      [&](Operation *op) -> std::optional<bool> {
        if (isa<tosa::ArgMaxOp>(op) || !original.contains(op))
          return true;
        return std::nullopt;
      });
  RewritePatternSet patterns(&context);
  populate(patterns);
  requireSuccess(context, [&] {
    return applyPartialConversion(module, target, std::move(patterns));
  });
}

} // namespace

void lowerTosa(ModuleOp module) {
  if (findTosa(module).empty())
    return;
  MLIRContext *context = module.getContext();
  // The patterns make operations of this dialect too.
  context->loadDialect<index::IndexDialect>();
  PassManager passes(context);
  passes.addNestedPass<func::FuncOp>(tosa::createTosaInferShapesPass());
  requireSuccess(*context, [&] { return passes.run(module); });
  for (Operation *op : findTosa(module))
    blaming(op->getLoc(), [&] { checkTypes(op); });

  RewritePatternSet decompositions(context);
  tosa::populateTosaDecomposeTransposeConv(context, decompositions);
  walkAndApplyPatterns(module, std::move(decompositions));

  TypeConverter signless;
  tosa::populateTosaTypeConversion(signless);
  convert(module, [&](RewritePatternSet &patterns) {
    tosa::populateTosaToLinalgNamedConversionPatterns(signless, &patterns, {});
  });
  convert(module, [&](RewritePatternSet &patterns) {
    tosa::populateTosaToLinalgConversionPatterns(signless, &patterns);
  });
  convert(module, [&](RewritePatternSet &patterns) {
    tosa::populateTosaToTensorConversionPatterns(signless, &patterns);
  });
  convert(module, [](RewritePatternSet &patterns) {
    tosa::populateTosaToArithConversionPatterns(&patterns);
    tosa::populateTosaRescaleToArithConversionPatterns(&patterns);
  });
}

} // namespace mlir::tw
