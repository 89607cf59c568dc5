// Replaces each unknown in a kernel by a symbol of the kernel's own, whose
// value its launch gives. Layers that differ only in how their extents follow
// from the inputs are then one kernel, and its code need not work them out.

#include "compiler/Passes.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "mlir/IR/AttrTypeSubElements.h"

namespace mlir::tw {

#define GEN_PASS_DEF_NAMEEXTENTS
#include "compiler/Passes.h.inc"

namespace {

/// A `stage`, if there is one, has typical values of its own.
void nameExtents(KernelOp kernel, LaunchOp launch, StageOp stage) {
  Builder builder(kernel);
  SmallVector<Attribute> sizes;
  SmallVector<int64_t> typical;
  auto symbolFor = [&](const Extent::Unknown &unknown) {
    auto size = builder.getAttr<ExtentAttr>(Extent::of(unknown));
    unsigned number = llvm::find(sizes, size) - sizes.begin();
    if (number == sizes.size()) {
      sizes.push_back(size);
      std::optional<ArrayRef<int64_t>> own =
          stage ? stage.getTypical() : std::nullopt;
      typical.push_back(own ? std::clamp<int64_t>(size.getValue().at(*own), 0,
                                                  maxTensorElements)
                            : unknown.typical);
    }
    return Extent::symbol(number, typical[number]);
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ExtentAttr extent) {
    return builder.getAttr<ExtentAttr>(extent.getValue().substitute(symbolFor));
  });
  replacer.recursivelyReplaceElementsIn(kernel, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  if (sizes.empty())
    return;
  kernel.setTypical(ArrayRef(typical));
  launch->setAttr(sizesAttrName, builder.getArrayAttr(sizes));
}

struct NameExtents : impl::NameExtentsBase<NameExtents> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      StageOp stage;
      for (Operation &op : function.front())
        if (auto next = dyn_cast<StageOp>(op))
          stage = next;
        else if (auto launch = dyn_cast<LaunchOp>(op))
          nameExtents(symbols.lookup<KernelOp>(launch.getKernel()), launch,
                      stage);
    }
  }
};

} // namespace
} // namespace mlir::tw
