// Searches backwards from a tensor for the arguments of the model's function.

#include "compiler/Import/Builder/Unknowns.h"

#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tw {
namespace {

/// The names of the inputs that `tensor` depends on, nearest first.
std::vector<std::string> inputsBehind(Value tensor) {
  std::vector<std::string> names;
  llvm::SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size(); ++next) {
    auto input = dyn_cast<BlockArgument>(reached[next]);
    if (!input) {
      reached.insert_range(tensorsReadBy(reached[next].getDefiningOp()));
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

void refuseUnknown(const Tensor &tensor) {
  std::vector<std::string> inputs = inputsBehind(tensor.value());
  require(!inputs.empty(),
          "a shape, an axis or a condition cannot be computed when compiling; "
          "the limits are {} elements for it, {} for a constant on the way, "
          "{} terms in a sum and {} operations in a node",
          maxKnownElements, maxFoldedElements, maxFoldedReduction,
          maxFoldedSteps);
  std::string flags;
  for (const std::string &name : inputs)
    flags += fmt::format(" --const {}=FILE.npy", name);
  refuse("a shape, an axis or a condition must be known when compiling, but "
         "depends on the model's input '{}'; freeze that with{}, or end the "
         "model earlier with --stop-at VALUE",
         llvm::join(inputs, "' and '"), flags);
}

} // namespace mlir::tw
