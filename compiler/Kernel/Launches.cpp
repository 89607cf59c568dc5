// Each function starts with every array as an argument. One of several then
// loses those that it does not use.

#include "compiler/Kernel/Launches.h"

#include "compiler/Kernel/Lowering.h"

namespace mlir::tw {
namespace {

void eraseUnusedArguments(gpu::GPUFuncOp function) {
  llvm::BitVector unused(function.getNumArguments());
  for (BlockArgument argument : function.getArguments().drop_back())
    unused[argument.getArgNumber()] = argument.use_empty();
  (void)function.eraseArguments(unused);
}

} // namespace

gpu::GPUFuncOp createLaunch(OpBuilder &builder, StringRef name,
                            TypeRange arguments, int64_t groups,
                            int64_t groupSize) {
  auto function =
      gpu::GPUFuncOp::create(builder, builder.getUnknownLoc(), name,
                             builder.getFunctionType(arguments, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function.setKnownGridSize(ArrayRef<int32_t>{int32_t(groups), 1, 1});
  function.setKnownBlockSize(ArrayRef<int32_t>{int32_t(groupSize), 1, 1});
  return function;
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
    arrays.push_back(MemRefType::get(input.elements, input.elementType));
  if (!formula.destination)
    arrays.push_back(
        MemRefType::get(ShapedType::getNumElements(formula.parallelExtents()),
                        formula.result->type));
  uint64_t checks = 0;
  for (const Term *term : formula.terms())
    if (auto check = dyn_cast_if_present<CheckOp>(term->op))
      checks = std::max(checks, check.getNumber() + 1);
  if (checks > 0)
    faultWords = addScratch(builder.getI32Type(), int64_t(checks));
}

unsigned Launches::addScratch(Type element, int64_t elements) {
  arrays.push_back(MemRefType::get(elements, element));
  return arrays.size() - 1;
}

void Launches::add(unsigned written, int64_t groups,
                   function_ref<void(TermEmitter &)> body) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(arrays.size()));
  llvm::erase(order, written);
  order.push_back(written);
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto types =
      llvm::map_to_vector(order, [&](unsigned array) { return arrays[array]; });
  gpu::GPUFuncOp function = createLaunch(
      builder, count == 0 ? name : name + "_" + std::to_string(count), types,
      groups, groupSize);
  ++count;
  for (auto [argument, array] : llvm::enumerate(order)) {
    if (array < output() && packed.packings[array])
      function.setArgAttr(argument, packingAttrName, packed.packings[array]);
    if (array == faultWords)
      function.setArgAttr(argument, faultWordsAttrName, builder.getUnitAttr());
    if (arrays.size() > output() + 1)
      function.setArgAttr(argument, arrayAttrName,
                          builder.getI64IntegerAttr(array));
  }
  CodeBuilder code(function, written);
  TermEmitter terms(code, packed);
  body(terms);
  gpu::ReturnOp::create(code.builder);
  eraseDeadCode(function.front());
}

void Launches::addTasks(unsigned written, int64_t tasks,
                        function_ref<void(TermEmitter &, const Index &)> body) {
  int64_t groups = llvm::divideCeilSigned(tasks, groupSize);
  add(written, groups, [&](TermEmitter &terms) {
    CodeBuilder &code = terms.code;
    Value number = gpu::GlobalIdOp::create(code.builder, gpu::Dimension::x);
    code.when(Bound{code.bind(number, groups * groupSize), tasks},
              [&] { body(terms, code.bind(number, tasks)); });
  });
}

void Launches::addGroups(
    unsigned written, int64_t groups,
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
