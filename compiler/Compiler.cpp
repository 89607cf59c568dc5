// Runs the stages in order, and turns their diagnostics into errors.

#include "compiler/Compiler.h"

#include "compiler/Import/Mlir/ImportMlir.h"
#include "compiler/Package/Program.h"
#include "compiler/Passes.h"
#include "runtime/Base/Files.h"
#include "runtime/Base/Parallel.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <fmt/format.h>
#include <mutex>

namespace mlir::tw {
namespace {

/// A dump leaves out constants of more elements than this.
constexpr int64_t maxDumpedElements = 1024;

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
                         : std::nullopt, options.joinsInPlace);
  auto owned = std::make_unique<StageDumper>(workspace, module);
  StageDumper &dumper = *owned;
  if (!workspace.dumpFolder.empty())
    passes.addInstrumentation(std::move(owned));
  LogicalResult result = passes.run(module);
  dumper.write(folder);
  workspace.check(result);
}

} // namespace

Workspace::Workspace() : context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error ||
        !diagnosis.empty())
      return;
    if (auto node = diagnostic.getLocation()->findInstanceOf<NameLoc>())
      diagnosis = fmt::format("node '{}': ", node.getName().str());
    diagnosis += diagnostic.str();
  });
}

void Workspace::check(LogicalResult result) {
  std::string message = std::exchange(diagnosis, {});
  if (failed(result))
    throw Error(Fault::Input, "internal fault in the compiler: " + message);
}

void Workspace::dump(const std::filesystem::path &name, Operation *op) const {
  if (dumpFolder.empty())
    return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream,
            OpPrintingFlags().elideLargeElementsAttrs(maxDumpedElements));
  dump(name, text);
}

void Workspace::dump(const std::filesystem::path &name, StringRef text) const {
  if (dumpFolder.empty())
    return;
  std::filesystem::path path = dumpFolder / name;
  // If this fails, so does the file, with a better message.
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  tilewright::AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

void Workspace::forEachInParallel(
    size_t count, function_ref<void(Workspace &, size_t)> work) {
  std::mutex mutex;
  SmallVector<Workspace *> idle;
  for (const auto &spare : spares)
    idle.push_back(spare.get());
  idle.push_back(this);
  auto take = [&] {
    std::scoped_lock lock(mutex);
    return idle.empty()
               ? spares.emplace_back(std::make_unique<Workspace>()).get()
               : idle.pop_back_val();
  };
  std::filesystem::path folder = dumpFolder;
  tilewright::forEachInParallel(count, [&](size_t number) {
    Workspace *own = take();
    own->dumpFolder = folder;
    work(*own, number);
    std::scoped_lock lock(mutex);
    idle.push_back(own);
  });
}

Draft compileGraph(Workspace &workspace, const std::filesystem::path &model,
                   ArrayRef<ImportOptions> programs) {
  auto importer = isMlirFile(model) ? importMlir : importOnnx;
  SmallVector<OwningOpRef<ModuleOp>> modules;
  for (auto [number, options] : llvm::enumerate(programs)) {
    modules.push_back(importer(model, options, workspace.context));
    runGraphPasses(workspace, *modules.back(), options,
                   programs.size() > 1 ? fmt::format("program-{}", number)
                                       : "");
  }
  return draftPackage(workspace, modules);
}

} // namespace mlir::tw
