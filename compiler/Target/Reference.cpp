// Wraps a kernel in a function on buffers, lowers that to LLVM, and runs it.

#include "compiler/Target/Reference.h"

#include "compiler/Target/Interruptible.h"
#include "compiler/Target/Llvm.h"
#include "compiler/Target/TypicalKernel.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/TargetSelect.h"

namespace mlir::tw {
namespace {

constexpr StringLiteral bodyName = "body";
constexpr StringLiteral entryName = "entry";

void loadDialects(MLIRContext &context) {

  DialectRegistry registry;
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);

  context.appendDialectRegistry(registry);
  context.loadDialect<bufferization::BufferizationDialect>();
}

MemRefType bufferFor(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// Applies the updates one by one, to `output`, which holds the base.
void scatterInto(ScatterOp op, Value output) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  SmallVector<int64_t> grid = typicalOf(op.getGrid());
  Value base = memref::ReinterpretCastOp::create(
      b, MemRefType::get(grid, op.getType().getElementType()), output, 0, grid,
      {grid[1] * grid[2], grid[2], 1});
  SmallVector<Value> at;
  for (int64_t extent : op.getUpdates().getType().getShape()) {
    auto loop = scf::ForOp::create(b, number(0), number(extent), number(1));
    at.push_back(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }
  Value update = tensor::ExtractOp::create(b, op.getUpdates(), at);
  at[1] = arith::IndexCastOp::create(
      b, b.getIndexType(), tensor::ExtractOp::create(b, op.getTargets(), at));
  Value isInside = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, at[1],
                                         number(grid[1]));
  b.setInsertionPointToStart(scf::IfOp::create(b, isInside).thenBlock());
  Block &body = op.getCombiner().front();
  IRMapping mapping;
  mapping.map(body.getArguments(),
              ValueRange{memref::LoadOp::create(b, base, at), update});
  for (Operation &step : body.without_terminator())
    b.clone(step, mapping);
  memref::StoreOp::create(b, mapping.lookup(body.back().getOperand(0)), base,
                          at);
  op.erase();
}

func::FuncOp wrap(KernelOp kernel, ModuleOp module) {
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  SmallVector<Type> buffers;
  for (Value input : kernel.getInputs())
    buffers.push_back(bufferFor(input));
  if (!kernel.getInPlace())
    buffers.push_back(bufferFor(kernel.getOutput()));
  auto function = func::FuncOp::create(builder, bodyName,
                                       builder.getFunctionType(buffers, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  IRMapping mapping;
  for (auto [input, buffer] :
       llvm::zip(kernel.getInputs(), function.getArguments()))
    mapping.map(input, bufferization::ToTensorOp::create(
                           builder, input.getType(), buffer,
                           /*restrict=*/true));
  for (Operation &op : kernel.getBody().front().without_terminator())
    builder.clone(op, mapping);
  Value result = mapping.lookup(kernel.getOutput());
  Value output = function.getArguments().back();
  if (auto scatter = result.getDefiningOp<ScatterOp>())
    scatterInto(scatter, output);
  else
    bufferization::MaterializeInDestinationOp::create(builder, result, output)
        .setWritable(true);
  func::ReturnOp::create(builder);
  return function;
}

Value convertElements(OpBuilder &builder, Value tensor, Type type) {
  Location location = tensor.getLoc();
  Value output = tensor::EmptyOp::create(builder, location,
                                         bufferFor(tensor).getShape(), type);
  return linalg::CopyOp::create(builder, location, tensor, output).getResult(0);
}

/// Makes an f32 sum accumulate in f64, as a long one would otherwise be further
/// from the truth than the code that it judges.
void widenSum(linalg::GenericOp op) {
  BlockArgument partial = op.getRegionOutputArgs().front();
  auto sum = op.getBody()->back().getOperand(0).getDefiningOp<arith::AddFOp>();
  if (op.getNumReductionLoops() == 0 || !sum || !partial.getType().isF32())
    return;
  OpBuilder builder(op);
  Type wide = builder.getF64Type();
  Value start = convertElements(builder, op.getOutputs().front(), wide);
  op.getOutputsMutable().assign(start);
  op.getResult(0).setType(start.getType());
  partial.setType(wide);
  sum.getResult().setType(wide);
  builder.setInsertionPoint(sum);
  OpOperand &addend = sum->getOpOperand(sum.getLhs() == partial);
  addend.set(arith::ExtFOp::create(builder, sum.getLoc(), wide, addend.get()));
  builder.setInsertionPointAfter(op);
  Value result =
      convertElements(builder, op.getResult(0), builder.getF32Type());
  op.getResult(0).replaceAllUsesExcept(result, result.getDefiningOp());
}

/// Runs the output's last dimension innermost, if no operand then jumps through
/// memory. Each sum keeps its order, and a large product is many times faster.
void walkAlongRows(linalg::GenericOp op) {
  auto lastDimension = [&](OpOperand &operand) -> AffineExpr {
    for (auto [extent, index] : llvm::reverse(
             llvm::zip_equal(op.getShape(&operand),
                             op.getMatchingIndexingMap(&operand).getResults())))
      if (extent > 1)
        return index;
    return {};
  };
  auto row = dyn_cast_if_present<AffineDimExpr>(
      lastDimension(*op.getDpsInitOperand(0)));
  if (!row || op.getNumReductionLoops() == 0)
    return;
  unsigned loop = row.getPosition();
  for (OpOperand &operand : op->getOpOperands())
    if (AffineExpr last = lastDimension(operand);
        last && op.getMatchingIndexingMap(&operand).isFunctionOfDim(loop) &&
        !last.isFunctionOfDim(loop))
      return;
  auto order = llvm::to_vector(llvm::seq(op.getNumLoops()));
  llvm::erase(order, loop);
  order.push_back(loop);
  IRRewriter rewriter(op);
  std::ignore = linalg::interchangeGenericOp(rewriter, op, order);
}

/// Kernels clamp an index that is out of range, where MLIR leaves it undefined.
void clampIndices(tensor::ExtractOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto number = [&](int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  };
  for (auto [index, extent] : llvm::zip_equal(
           op.getIndicesMutable(), op.getTensor().getType().getShape())) {
    Value raised = arith::MaxSIOp::create(builder, index.get(), number(0));
    index.set(arith::MinSIOp::create(builder, raised, number(extent - 1)));
  }
}

void spellOut(DotOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type word = op.getType();
  Value sum = arith::ConstantIntOp::create(b, word, 0);
  for (int64_t bits : {0, 8, 16, 24}) {
    auto byteOf = [&](Value x) {
      Value shift = arith::ConstantIntOp::create(b, word, bits);
      return arith::TruncIOp::create(b, b.getI8Type(),
                                     arith::ShRUIOp::create(b, x, shift));
    };
    Value left = arith::ExtUIOp::create(b, word, byteOf(op.getUnsignedBytes()));
    Value right = arith::ExtSIOp::create(b, word, byteOf(op.getSignedBytes()));
    sum = arith::AddIOp::create(b, sum, arith::MulIOp::create(b, left, right));
  }
  op.replaceAllUsesWith(sum);
  op.erase();
}

LogicalResult bufferize(func::FuncOp function) {
  bufferization::OneShotBufferizationOptions options;
  // memref.copy would call into MLIR's runtime library.
  options.memCpyFn = [](OpBuilder &builder, Location location, Value from,
                        Value to) {
    linalg::CopyOp::create(builder, location, from, to);
    return success();
  };
  bufferization::BufferizationState state;
  if (failed(bufferization::runOneShotBufferize(function, options, state)))
    return failure();
  OpBuilder builder(function.front().getTerminator());
  for (auto allocation : function.getOps<memref::AllocOp>())
    memref::DeallocOp::create(builder, function.getLoc(), allocation);
  return success();
}

LogicalResult lowerToLoops(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(arith::createArithExpandOpsPass({.includeBf16 = true}));
  return passes.run(module);
}

/// Whatever the C library has no function for is left to LLVM.
LogicalResult callLibrary(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<arith::ArithDialect, func::FuncDialect>();
  // MLIR would call an rsqrt that does not exist.
  target.addLegalOp<math::RsqrtOp>();
  return applyPartialConversion(module, target, std::move(patterns));
}

llvm::Error execute(ModuleOp lowered,
                    std::span<std::vector<std::byte>> operands,
                    const std::function<void()> &watcher) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();
  auto jit = llvm::orc::LLJITBuilder().create();
  if (!jit)
    return jit.takeError();
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module =
      translateToLlvm(lowered, *context, **machine);
  if (!module)
    return llvm::createStringError("it cannot be translated to LLVM IR");
  gatherArguments(*module->getFunction(bodyName), operands.size(),
                  entryName.str());
  optimize(*module, **machine, Loops::Plain);
  if (llvm::Error error =
          (*jit)->addIRModule({std::move(module), std::move(context)}))
    return error;
  auto entry = (*jit)->lookup(entryName);
  if (!entry)
    return entry.takeError();
  auto compute = [&](std::byte *output) {
    SmallVector<void *> arguments;
    for (std::vector<std::byte> &operand : operands)
      arguments.push_back(operand.data());
    arguments.back() = output;
    entry->toPtr<void(void **)>()(arguments.data());
  };
  if (!watcher)
    compute(operands.back().data());
  else if (!computeInterruptibly(operands.back(), compute, watcher))
    return llvm::createStringError(
        "its process died, perhaps for lack of memory");
  return llvm::Error::success();
}

} // namespace

LogicalResult runReference(KernelOp kernel,
                           std::span<std::vector<std::byte>> operands,
                           const std::function<void()> &watcher) {
  loadDialects(*kernel.getContext());
  OwningOpRef<ModuleOp> module = ModuleOp::create(kernel.getLoc());
  func::FuncOp function = wrap(*atTypicalSizes(kernel), *module);
  for (auto op : function.getOps<linalg::GenericOp>()) {
    widenSum(op);
    walkAlongRows(op);
  }
  function.walk(clampIndices);
  function.walk(spellOut);
  function.walk([](CheckOp check) {
    check.replaceAllUsesWith(check.getValue());
    check.erase();
  });
  if (failed(bufferize(function)) || failed(lowerToLoops(*module)) ||
      failed(callLibrary(*module)))
    return failure();
  if (llvm::Error error = execute(*module, operands, watcher))
    return kernel.emitError("the reference failed: ")
           << toString(std::move(error));
  return success();
}

} // namespace mlir::tw
