// Takes any bytes as an ONNX model through the importer and the graph passes.
// A model may be refused, but not with an internal fault.

#include "compiler/Compiler.h"
#include "test/fuzz/ScratchFile.h"

#include <cstdio>

using namespace mlir::tw;

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the
// names are the sanitizers'.

/// MLIR's and protobuf's libraries are not instrumented, so the annotations in
/// their headers would be applied only half of the time.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
  // Making a context takes longer than most inputs do, but one only grows.
  constexpr unsigned runsPerContext = 500;
  static std::optional<Workspace> workspace;
  static unsigned runs = 0;
  if (runs++ % runsPerContext == 0 || !workspace)
    workspace.emplace();
  try {
    std::vector<ImportOptions> programs(1);
    compileGraph(*workspace, tilewright::test::writeScratchFile(data, size),
                 programs);
  } catch (const Error &error) {
    if (llvm::StringRef(error.what()).starts_with("internal fault")) {
      std::fprintf(stderr, "%s\n", error.what());
      std::abort();
    }
  }
  return 0;
}
