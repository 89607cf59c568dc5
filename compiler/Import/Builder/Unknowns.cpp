// Searches backwards from a tensor for the arguments of the model's function.

#include "compiler/Import/Builder/Unknowns.h"

#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tw {
namespace {

/// The names of the inputs that `tensor` depends on, nearest first. The
/// open extents on the way go into `extents`.
std::vector<std::string> inputsBehind(Value tensor, Shape &extents) {
  std::vector<std::string> names;
  llvm::SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size(); ++next) {
    auto input = dyn_cast<BlockArgument>(reached[next]);
    if (!input) {
      Operation *op = reached[next].getDefiningOp();
      if (isControl(op))
        extents.push_back(
            Course().compute(cast<NameLoc>(op->getLoc()).getName(), 0));
      reached.insert_range(tensorsReadBy(op));
      op->walk([&](ExtentOp inner) {
        extents.push_back(inner.getExtent().getValue());
      });
      for (Value value :
           llvm::concat<Value>(op->getOperands(), op->getResults()))
        if (isa<RankedTensorType>(value.getType()))
          extents.append(shapeOf(value));
      continue;
    }
    auto function = cast<func::FuncOp>(input.getOwner()->getParentOp());
    names.push_back(
        function.getArgAttrOfType<PortAttr>(input.getArgNumber(), portAttrName)
            .getName()
            .str());
  }
  return names;
}

} // namespace

bool dependsOnInputs(const Tensor &tensor) {
  Shape extents;
  return !inputsBehind(tensor.value(), extents).empty();
}

void refuseOpen(ArrayRef<Extent> extents) {
  std::vector<std::string> names;
  for (const Extent::Unknown *symbol : symbolsIn(extents)) {
    if (isComputed(*symbol))
      throw Limitation(fmt::format(
          "it needs to know when compiling what only a run of node '{}' can "
          "tell; freeze the inputs behind that with --const NAME=FILE.npy, or "
          "end the model earlier with --stop-at VALUE",
          symbol->name.substr(1)));
    if (!llvm::is_contained(names, symbol->name))
      names.push_back(symbol->name);
  }
  throw Limitation(fmt::format(
      "the open dimension{} '{}' must be fixed when compiling; use --dim {}=N",
      names.size() > 1 ? "s" : "", llvm::join(names, "' and '"),
      llvm::join(names, "=N --dim ")));
}

void refuseUnknown(const Tensor &tensor) {
  Shape extents;
  std::vector<std::string> inputs = inputsBehind(tensor.value(), extents);
  if (inputs.empty() && !isFixed(extents))
    refuseOpen(tensor.graph().shapeValues.extentsOf(tensor).value_or(extents));
  if (inputs.empty())
    throw Limitation(fmt::format(
        "a shape, an axis or a condition cannot be computed when compiling; "
        "the limits are {} elements for it, {} for a constant on the way, "
        "{} terms in a sum and {} operations in a node",
        maxKnownElements, maxFoldedElements, maxFoldedReduction,
        maxFoldedSteps));
  std::string flags;
  for (const std::string &name : inputs)
    flags += fmt::format(" --const {}=FILE.npy", name);
  throw Limitation(fmt::format(
      "a shape, an axis or a condition must be known when compiling, but "
      "depends on the model's input '{}'; freeze that with{}, or end the "
      "model earlier with --stop-at VALUE",
      llvm::join(inputs, "' and '"), flags));
}

} // namespace mlir::tw
