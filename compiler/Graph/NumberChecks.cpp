// Kernels that differ only in the names of their nodes are one kernel, so a
// check keeps just a number, and each launch the messages of those numbers.

#include "compiler/Passes.h"
#include "dialects/Tilewright.h"

#include <fmt/format.h>

namespace mlir::tw {

#define GEN_PASS_DEF_NUMBERCHECKS
#include "compiler/Passes.h.inc"

namespace {

/// Of several nodes that were fused, the last one gives the value.
std::string messageOf(CheckOp check) {
  std::string node;
  check.getLoc()->walk([&](Location part) {
    if (auto name = dyn_cast<NameLoc>(part))
      node = fmt::format("node '{}': ", name.getName().str());
    return WalkResult::advance();
  });
  return node + check.getComplaint().value_or("a check failed").str();
}

struct NumberChecks : impl::NumberChecksBase<NumberChecks> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](LaunchOp launch) {
      Builder builder(launch);
      SmallVector<Attribute> messages;
      symbols.lookup(launch.getKernel())->walk([&](CheckOp check) {
        check.setNumber(messages.size());
        messages.push_back(builder.getStringAttr(messageOf(check)));
        check.removeComplaintAttr();
      });
      if (!messages.empty())
        launch->setAttr(faultsAttrName, builder.getArrayAttr(messages));
    });
  }
};

} // namespace
} // namespace mlir::tw
