// Runs the stages in order.

#include "compiler/Compiler.h"

#include "compiler/Import/Mlir/ImportMlir.h"
#include "compiler/Passes.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

/// Dumps the module after each pass.
class StageDumper : public PassInstrumentation {
public:
  StageDumper(const Workspace &workspace, ModuleOp module)
      : workspace(workspace), module(module) {}

  void runAfterPass(Pass *pass, Operation *) override {
    StringRef name = pass->getArgument();
    if (name.consume_front("tw-"))
      stages.emplace_back(
          fmt::format("{}-{}.mlir", stages.size() + 1, name.str()),
          module.clone());
  }

  /// Writing may throw, which must not happen under the pass manager.
  void write(const std::filesystem::path &folder) const {
    for (const auto &[name, copy] : stages)
      workspace.dump(folder / name, *copy);
  }

private:
  const Workspace &workspace;
  ModuleOp module;
  std::vector<std::pair<std::string, OwningOpRef<ModuleOp>>> stages;
};

/// Stages are dumped into `folder`.
void runGraphPasses(Workspace &workspace, ModuleOp module,
                    const ImportOptions &options,
                    const std::filesystem::path &folder) {
  workspace.dump(folder / "0-import.mlir", module);
  workspace.check(verify(module));

  PassManager passes(&workspace.context);
  buildGraphPipeline(passes,
                     options.storesHalves
                         ? std::optional(StoreHalvesOptions{options.wideSteps})
                         : std::nullopt,
                     options.joinsInPlace);
  auto owned = std::make_unique<StageDumper>(workspace, module);
  StageDumper &dumper = *owned;
  if (!workspace.dumpFolder.empty())
    passes.addInstrumentation(std::move(owned));
  LogicalResult result = passes.run(module);
  dumper.write(folder);
  workspace.check(result);
}

/// Unless the user has said which sizes of that dimension matter.
void addStepProgram(std::vector<ImportOptions> &programs, size_t like,
                    const std::string &dimension) {
  ImportOptions single = programs[like];
  if (single.typical.contains(dimension) ||
      (single.bounds.contains(dimension) && single.bounds[dimension].first > 1))
    return;
  single.bounds.erase(dimension);
  single.dims[dimension] = 1;
  programs.push_back(single);
}

} // namespace

Draft compileGraph(Workspace &workspace, const std::filesystem::path &model,
                   std::vector<ImportOptions> &programs) {
  auto importer = isMlirFile(model) ? importMlir : importOnnx;
  SmallVector<OwningOpRef<ModuleOp>> modules;
  for (size_t number = 0; number < programs.size(); ++number) {
    ImportOptions options = programs[number];
    modules.push_back(importer(model, options, workspace.context));
    if (auto step =
            modules.back()->getBody()->front().getAttrOfType<StringAttr>(
                stepAttrName);
        std::exchange(programs[number].addsStepProgram, false) && step)
      addStepProgram(programs, number, step.str());
    runGraphPasses(workspace, *modules.back(), options,
                   programs.size() > 1 ? fmt::format("program-{}", number)
                                       : "");
  }
  return draftPackage(workspace, modules);
}

} // namespace mlir::tw
