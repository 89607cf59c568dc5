// Arrays of one type are laid end to end in a scratch array, the smallest
// first, each by a launch of its own.

#include "compiler/Kernel/Lowering.h"

#include "compiler/Kernel/Launches.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

/// Elements, which keeps every vector access aligned.
constexpr int64_t partAlignment = 16;
constexpr int64_t copyingGroup = 64;

int64_t sizeOf(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getNumElements();
}

/// Up to `count` inputs of a fixed size, and of the commonest type.
SmallVector<BlockArgument> chooseInputs(gpu::GPUFuncOp function, size_t count) {
  SmallVector<BlockArgument> best;
  for (BlockArgument model : function.getArguments().drop_back()) {
    auto alike = llvm::filter_to_vector<6>(
        function.getArguments().drop_back(), [&](BlockArgument other) {
          return !holdsFaultWords(other) &&
                 !function.getArgAttr(other.getArgNumber(), symbolsAttrName) &&
                 elementCountOf(function, other.getArgNumber()).isFixed() &&
                 getElementTypeOrSelf(other) == getElementTypeOrSelf(model);
        });
    if (alike.size() > best.size())
      best = alike;
  }
  std::ranges::stable_sort(best, {}, sizeOf);
  best.truncate(std::min(best.size(), count));
  return best;
}

/// Adds a launch before `reader` that copies `input` to `offset` in `merged`.
void addCopy(gpu::GPUFuncOp reader, BlockArgument input, BlockArgument merged,
             int64_t offset) {
  OpBuilder builder(reader);
  std::string name = (reader.getName() + "_copy" +
                      Twine(arrayNumber(reader, input.getArgNumber())))
                         .str();
  int64_t groups =
      llvm::divideCeilSigned(std::max<int64_t>(sizeOf(input), 1), copyingGroup);
  gpu::GPUFuncOp copier = createLaunch(
      builder, name, {input.getType(), merged.getType()}, groups, copyingGroup);
  copier.setAllArgAttrs(
      ArrayRef<DictionaryAttr>{reader.getArgAttrDict(input.getArgNumber()),
                               reader.getArgAttrDict(merged.getArgNumber())});
  CodeBuilder code(copier, 1);
  Index element =
      code.bind(gpu::GlobalIdOp::create(code.builder, gpu::Dimension::x),
                groups * copyingGroup);
  code.when(Bound{element, sizeOf(input)}, [&] {
    code.store(code.argument(1), element + offset,
               code.load(code.argument(0), element));
  });
  gpu::ReturnOp::create(code.builder);
}

void merge(gpu::GPUFuncOp function, ArrayRef<BlockArgument> inputs,
           unsigned array) {
  SmallVector<int64_t> offsets{0};
  for (Value input : inputs)
    offsets.push_back(offsets.back() +
                      int64_t(llvm::alignTo(sizeOf(input), partAlignment)));
  OpBuilder builder(function);
  (void)function.insertArgument(
      0, MemRefType::get(offsets.back(), getElementTypeOrSelf(inputs[0])),
      builder.getDictionaryAttr(builder.getNamedAttr(
          arrayAttrName, builder.getI64IntegerAttr(array))),
      function.getLoc());
  llvm::BitVector gone(function.getNumArguments());
  for (auto [input, offset] : llvm::zip(inputs, offsets)) {
    addCopy(function, input, function.getArgument(0), offset);
    gone.set(input.getArgNumber());
    // Whatever reads an array has it and then an index as its operands.
    for (Operation *reader : llvm::to_vector(input.getUsers())) {
      builder.setInsertionPoint(reader);
      Value start =
          arith::ConstantIndexOp::create(builder, function.getLoc(), offset);
      reader->setOperands(
          {function.getArgument(0),
           arith::AddIOp::create(builder, function.getLoc(),
                                 reader->getOperand(1), start)});
    }
  }
  (void)function.eraseArguments(gone);
}

} // namespace

void mergeArguments(gpu::GPUModuleOp module, size_t limit) {
  auto functions = llvm::to_vector(module.getOps<gpu::GPUFuncOp>());
  if (llvm::all_of(functions, [&](gpu::GPUFuncOp function) {
        return function.getNumArguments() <= limit;
      }))
    return;
  Builder builder(module);
  unsigned arrays = 0;
  for (gpu::GPUFuncOp function : functions)
    for (unsigned argument : llvm::seq(function.getNumArguments())) {
      unsigned array = arrayNumber(function, argument);
      function.setArgAttr(argument, arrayAttrName,
                          builder.getI64IntegerAttr(array));
      arrays = std::max(arrays, array + 1);
    }
  for (gpu::GPUFuncOp function : functions)
    while (function.getNumArguments() > limit) {
      SmallVector<BlockArgument> inputs =
          chooseInputs(function, function.getNumArguments() - limit + 1);
      if (inputs.size() < 2)
        break;
      merge(function, inputs, arrays++);
    }
}

} // namespace mlir::tw
