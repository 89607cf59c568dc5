// Each function starts with every array as an argument. One of several then
// loses those that it does not use.

#include "compiler/Kernel/Launches.h"

#include "compiler/Kernel/Lowering.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tw {
namespace {

int64_t limitOf(const Extent &count) {
  return count.isFixed() ? count.fixed() : maxTensorElements;
}

void eraseUnusedArguments(gpu::GPUFuncOp function) {
  llvm::BitVector unused(function.getNumArguments());
  for (BlockArgument argument : function.getArguments().drop_back())
    unused[argument.getArgNumber()] =
        argument.use_empty() &&
        !function.getArgAttr(argument.getArgNumber(), symbolsAttrName);
  (void)function.eraseArguments(unused);
}

} // namespace

gpu::GPUFuncOp createLaunch(OpBuilder &builder, StringRef name,
                            TypeRange arguments, const Extent &groups,
                            int64_t groupSize) {
  auto function =
      gpu::GPUFuncOp::create(builder, builder.getUnknownLoc(), name,
                             builder.getFunctionType(arguments, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function.setKnownGridSize(ArrayRef<int32_t>{int32_t(limitOf(groups)), 1, 1});
  if (!groups.isFixed())
    function->setAttr(countAttrName, builder.getAttr<ExtentAttr>(groups));
  function.setKnownBlockSize(ArrayRef<int32_t>{int32_t(groupSize), 1, 1});
  return function;
}

Extent elementCountOf(gpu::GPUFuncOp function, unsigned argument) {
  auto open = function.getArgAttrOfType<ExtentAttr>(argument, countAttrName);
  return open ? open.getValue()
              : cast<MemRefType>(function.getArgument(argument).getType())
                    .getNumElements();
}

Extent groupCountOf(gpu::GPUFuncOp function) {
  auto open = function->getAttrOfType<ExtentAttr>(countAttrName);
  return open ? open.getValue() : function.getKnownGridSize()->front();
}

void skipSpareGroups(gpu::GPUFuncOp function) {
  Block &body = function.front();
  auto work =
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  CodeBuilder code(function, function.getNumArguments() - 1);
  code.builder.setInsertionPoint(body.getTerminator());
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (function.getArgAttr(argument, symbolsAttrName))
      code.loadSymbols(argument);
  Index group =
      code.bind(gpu::BlockIdOp::create(code.builder, gpu::Dimension::x),
                maxTensorElements);
  code.when(Bound{group, groupCountOf(function)}, [&] {
    Block *inside = code.builder.getBlock();
    for (Operation *op : work)
      if (!isa<memref::AllocOp, memref::AllocaOp>(op))
        op->moveBefore(inside, inside->end());
  });
}

unsigned arrayNumber(gpu::GPUFuncOp function, unsigned argument) {
  auto number = function.getArgAttrOfType<IntegerAttr>(argument, arrayAttrName);
  return number ? number.getInt() : argument;
}

Launches::Launches(OpBuilder &builder, StringRef name,
                   const PackedFormula &packed, int64_t groupSize)
    : formula(packed.formula), groupSize(groupSize), packed(packed), name(name),
      module(gpu::GPUModuleOp::create(builder, builder.getUnknownLoc(),
                                      (name + "_code").str())) {
  for (const FormulaInput &input : formula.inputs)
    arrays.emplace_back(input.elementType, input.elements);
  if (!formula.destination)
    arrays.emplace_back(formula.result->type,
                        productOf(formula.parallelExtents()));
  uint64_t checks = 0;
  for (const Term *term : formula.terms())
    if (auto check = dyn_cast_if_present<CheckOp>(term->op))
      checks = std::max(checks, check.getNumber() + 1);
  if (checks > 0)
    faultWords = addScratch(builder.getI32Type(), checks);
  if (!formula.typical.empty())
    symbols = addScratch(builder.getI32Type(), formula.typical.size());
}

unsigned Launches::addScratch(Type element, const Extent &elements) {
  arrays.emplace_back(element, elements);
  return arrays.size() - 1;
}

void Launches::add(unsigned written, const Extent &groups,
                   function_ref<void(TermEmitter &)> body) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(arrays.size()));
  llvm::erase(order, written);
  order.push_back(written);
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto types = llvm::map_to_vector(order, [&](unsigned array) -> Type {
    return MemRefType::get(limitOf(arrays[array].second), arrays[array].first);
  });
  gpu::GPUFuncOp function = createLaunch(
      builder, count == 0 ? name : name + "_" + std::to_string(count), types,
      groups, groupSize);
  ++count;
  for (auto [argument, array] : llvm::enumerate(order)) {
    if (array < output() && packed.packings[array])
      function.setArgAttr(argument, packingAttrName, packed.packings[array]);
    if (array == faultWords)
      function.setArgAttr(argument, faultWordsAttrName, builder.getUnitAttr());
    if (array == symbols)
      function.setArgAttr(argument, symbolsAttrName, builder.getUnitAttr());
    if (const Extent &elements = arrays[array].second; !elements.isFixed())
      function.setArgAttr(argument, countAttrName,
                          builder.getAttr<ExtentAttr>(elements));
    if (arrays.size() > output() + 1)
      function.setArgAttr(argument, arrayAttrName,
                          builder.getI64IntegerAttr(array));
  }
  CodeBuilder code(function, written);
  if (symbols)
    code.loadSymbols(*symbols);
  TermEmitter terms(code, packed);
  body(terms);
  gpu::ReturnOp::create(code.builder);
  eraseDeadCode(function.front());
}

void Launches::addTasks(unsigned written, const Extent &tasks,
                        function_ref<void(TermEmitter &, const Index &)> body) {
  Extent groups = tasks.ceilDiv(groupSize);
  add(written, groups, [&](TermEmitter &terms) {
    CodeBuilder &code = terms.code;
    Value number = gpu::GlobalIdOp::create(code.builder, gpu::Dimension::x);
    code.when(Bound{code.bind(number, groups * groupSize), tasks},
              [&] { body(terms, code.bind(number, tasks)); });
  });
}

void Launches::addGroups(
    unsigned written, const Extent &groups,
    function_ref<void(TermEmitter &, const Index &, const Index &)> body) {
  add(written, groups, [&](TermEmitter &terms) {
    CodeBuilder &code = terms.code;
    Index group = code.bind(
        gpu::BlockIdOp::create(code.builder, gpu::Dimension::x), groups);
    body(terms, group,
         code.bind(gpu::ThreadIdOp::create(code.builder, gpu::Dimension::x),
                   groupSize));
  });
}

gpu::GPUModuleOp Launches::finish() {
  if (count > 1 || faultWords)
    llvm::for_each(module.getOps<gpu::GPUFuncOp>(), eraseUnusedArguments);
  return module;
}

} // namespace mlir::tw
