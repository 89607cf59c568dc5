// Turns diagnostics into errors, and writes dumps.

#include "compiler/Workspace.h"

#include "compiler/Passes.h"
#include "runtime/Base/Parallel.h"
#include "runtime/System/Files.h"

#include <fmt/format.h>
#include <mutex>

namespace mlir::tw {

/// A dump leaves out constants of more elements than this.
constexpr int64_t maxDumpedElements = 1024;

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

} // namespace mlir::tw
