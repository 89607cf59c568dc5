// From the planned function to a program: its ports, its steps and their
// places.

#include "compiler/Package/Draft.h"

#include "compiler/Formula/Constants.h"
#include "compiler/Graph/Slots.h"
#include "compiler/Package/DraftStages.h"
#include "compiler/Package/ExtentList.h"
#include "compiler/Package/KernelSource.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::tw {
namespace {

/// The names of the nodes in `location`, each once.
std::vector<std::string> nodeNames(Location location) {
  llvm::SetVector<StringAttr> names;
  location->walk([&](Location part) {
    if (auto node = dyn_cast<NameLoc>(part))
      names.insert(node.getName());
    return WalkResult::advance();
  });
  std::vector<std::string> texts;
  for (StringAttr name : names)
    texts.push_back(name.str());
  return texts;
}

std::vector<std::unique_ptr<format::IndexRangeT>>
indexRanges(func::FuncOp function, BlockArgument input) {
  std::vector<std::unique_ptr<format::IndexRangeT>> ranges;
  auto all = function.getArgAttrOfType<ArrayAttr>(input.getArgNumber(),
                                                  indexRangesAttrName);
  if (!all)
    return ranges;
  for (auto attribute : all.getAsRange<IndexRangeAttr>()) {
    auto &range = ranges.emplace_back(std::make_unique<format::IndexRangeT>());
    range->origin = attribute.getOrigin();
    range->extents = attribute.getExtents().vec();
    range->strides = attribute.getStrides().vec();
    range->lowest = attribute.getLowest();
    range->highest = attribute.getHighest();
    range->node = attribute.getNode().str();
  }
  return ranges;
}

template <typename Attribute>
auto listed(Operation *op, StringRef name) {
  auto all = op->getAttrOfType<ArrayAttr>(name);
  return (all ? all : ArrayAttr::get(op->getContext(), {}))
      .template getAsRange<Attribute>();
}

/// An input's port names each dimension's own symbol, whatever the conditions
/// make that equal to.
void describeOpenShapes(func::FuncOp function, format::ProgramT &program,
                        ExtentList &extents) {
  for (auto [number, open] :
       llvm::enumerate(listed<DimensionAttr>(function, dimensionsAttrName))) {
    program.dimensions.push_back(describeSymbol(open));
    format::PortT &port = *program.inputs[open.getInput()];
    if (port.extents.empty())
      for (int64_t size : port.shape)
        port.extents.push_back(extents.add(size));
    port.extents[open.getAxis()] = extents.add(Extent::symbol(number, 0));
  }
  program.conditions = describeConditions(
      function->getAttrOfType<ArrayAttr>(conditionsAttrName), extents);
  for (auto life : listed<LifetimeAttr>(function, lifetimesAttrName))
    program.lifetimes.emplace_back(extents.add(life.getBytes()),
                                   life.getFirst(), life.getLast());
}

void describeStates(func::FuncOp function, format::ProgramT &program) {
  for (auto tie : listed<StateAttr>(function, statesAttrName)) {
    auto &state =
        program.states.emplace_back(std::make_unique<format::StateT>());
    state->input = tie.getInput();
    state->output = tie.getOutput();
    state->axis = int32_t(tie.getAxis());
    for (auto [input, value] :
         llvm::zip_equal(tie.getStartInputs(), tie.getStartValues()))
      state->start.emplace_back(int32_t(input), value);
  }
}

class Drafter {
public:
  explicit Drafter(Workspace &workspace) : workspace(workspace) {
    draft.table.producer = "tilewright " TILEWRIGHT_VERSION;
  }

  void add(KernelOp kernel) {
    // By now a kernel is named by its key.
    if (kernels.try_emplace(kernel.getSymName(), kernels.size()).second)
      draft.table.kernels.push_back(
          std::make_unique<format::KernelT>(describeKernel(workspace, kernel)));
  }

  void add(func::FuncOp function) {
    auto program = std::make_unique<format::ProgramT>();
    ExtentList extents(program->extents);
    isOpenProgram = function->hasAttr(lifetimesAttrName);
    isStaged = function->hasAttr(computedAttrName);
    if (!isOpenProgram)
      program->arena_bytes.push_back(
          function->getAttrOfType<IntegerAttr>(arenaBytesAttrName).getInt());
    for (BlockArgument input : function.getArguments()) {
      program->inputs.push_back(
          port(input, function.getArgAttrOfType<PortAttr>(input.getArgNumber(),
                                                          portAttrName)));
      program->inputs.back()->index_ranges = indexRanges(function, input);
    }
    describeOpenShapes(function, *program, extents);
    describeStates(function, *program);
    // A result with no port is there only for the checks on its way.
    for (auto [position, output] :
         llvm::enumerate(function.front().back().getOperands()))
      if (auto attribute =
              function.getResultAttrOfType<PortAttr>(position, portAttrName)) {
        program->outputs.push_back(port(output, attribute));
        if (isOpen(output))
          for (const Extent &extent : shapeOf(output))
            program->outputs.back()->extents.push_back(extents.add(extent));
      }
    for (LaunchOp launch : function.getOps<LaunchOp>()) {
      auto &step =
          program->steps.emplace_back(std::make_unique<format::StepT>());
      step->kernel = kernels.at(launch.getKernel());
      step->nodes = nodeNames(launch.getLoc());
      if (auto faults = launch->getAttrOfType<ArrayAttr>(faultsAttrName))
        for (StringRef message : faults.getAsValueRange<StringAttr>())
          step->faults.push_back(message.str());
      for (auto size : listed<ExtentAttr>(launch, sizesAttrName))
        step->sizes.push_back(extents.add(size.getValue()));
      SmallVector<Value> operands(
          launch.getInputs().drop_back(launch.getInPlace() ? 1 : 0));
      operands.push_back(launch);
      bool touchesParts = llvm::any_of(
          operands, [](Value operand) { return insetOf(operand).has_value(); });
      for (Value operand : operands) {
        step->places.push_back(placeOf(operand));
        if (touchesParts)
          step->insets.push_back(insetOf(operand).value_or(0));
      }
    }
    if (isStaged)
      describeStages(function, *program, extents);
    draft.table.programs.push_back(std::move(program));
  }

  Draft draft;

private:
  std::unique_ptr<format::PortT> port(Value tensor, PortAttr attribute) {
    auto result = std::make_unique<format::PortT>();
    result->name = attribute.getName().str();
    result->type = attribute.getCode() != 0
                       ? ElementType(attribute.getCode())
                       : toElementType(getElementTypeOrSelf(tensor),
                                       attribute.getIsUnsigned());
    llvm::append_range(result->shape, typicalOf(shapeOf(tensor)));
    result->place = std::make_unique<format::Place>(placeOf(tensor));
    return result;
  }

  format::Place placeOf(Value tensor) {
    auto at = [&](uint64_t planned) -> format::Place {
      if (isOpenProgram)
        return {format::Space::Lifetime, uint32_t(planned), 0};
      return {format::Space::Arena, 0, planned};
    };
    if (std::optional<uint32_t> slot = isStaged ? slotOf(tensor) : std::nullopt)
      return {format::Space::Slot, *slot, 0};
    if (elementsOf(tensor) == 0)
      return at(0);
    if (auto alias = tensor.getDefiningOp<AliasOp>())
      return placeOf(alias.getSource());
    while (auto join = tensor.getDefiningOp<JoinOp>())
      tensor = join.getParts().back();
    if (auto launch = tensor.getDefiningOp<LaunchOp>())
      return at(*launch.getOffset());
    if (auto constant = tensor.getDefiningOp<arith::ConstantOp>())
      return {format::Space::Weight, segmentOf(constant.getValue()), 0};
    auto input = cast<BlockArgument>(tensor);
    auto function = cast<func::FuncOp>(input.getOwner()->getParentOp());
    return at(
        function
            .getArgAttrOfType<IntegerAttr>(input.getArgNumber(), offsetAttrName)
            .getInt());
  }

  uint32_t segmentOf(Attribute constant) {
    // Constants of different shapes may share a resource.
    const void *identity = constant.getAsOpaquePointer();
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
      identity = resource.getRawHandle().getResource();
    auto [known, isNew] = segments.try_emplace(identity, draft.weights.size());
    if (isNew) {
      FailureOr<ArrayRef<char>> bytes =
          bytesOf(constant, draft.storage.emplace_back());
      workspace.check(bytes);
      draft.weights.push_back(std::as_bytes(std::span(*bytes)));
      draft.table.weights.emplace_back(0, bytes->size(), 0);
    }
    return known->second;
  }

  Workspace &workspace;
  bool isOpenProgram = false;
  bool isStaged = false;
  llvm::StringMap<uint32_t> kernels;
  DenseMap<const void *, uint32_t> segments;
};

} // namespace

Draft draftPackage(Workspace &workspace,
                   ArrayRef<OwningOpRef<ModuleOp>> modules) {
  Drafter drafter(workspace);
  for (const OwningOpRef<ModuleOp> &module : modules) {
    for (KernelOp kernel : module.get().getOps<KernelOp>())
      drafter.add(kernel);
    for (auto function : module.get().getOps<func::FuncOp>())
      drafter.add(function);
  }
  return std::move(drafter.draft);
}

} // namespace mlir::tw
