// The first stage: a model's file becomes a function on tensors, in
// linalg, tensor, arith and math.

#pragma once

#include "compiler/Formula/Types.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <filesystem>
#include <functional>
#include <map>

namespace mlir::tw {

/// An array from outside the model.
struct Array {
  SmallVector<int64_t> shape;
  std::vector<std::byte> bytes;
};

struct ImportOptions {
  /// Whole shapes by input name, and open dimensions by their own.
  std::map<std::string, SmallVector<int64_t>> shapes;
  std::map<std::string, int64_t> dims;
  /// For dimensions that stay open: their lowest and highest extents, and the
  /// extents that schedules are chosen for.
  std::map<std::string, std::pair<int64_t, int64_t>> bounds;
  std::map<std::string, int64_t> typical;
  /// Inputs to freeze. Each function gives its array in the input's type.
  std::map<std::string, std::function<Array(ElementType)>> constants;
  /// Values to give as the outputs, in place of the model's own.
  std::vector<std::string> stops;
  /// Names of outputs, each with that of the input that takes it in a stream's
  /// next run. A * in both stands for the same text.
  std::vector<std::pair<std::string, std::string>> states;
  /// Whether a model with caches gets a second program, for single steps.
  bool addsStepProgram = false;
  /// Whether the graph passes then store tensors as f16.
  bool storesHalves = false;
  /// The numbers of the steps whose results stay in f32 even so.
  SmallVector<int64_t> wideSteps;
  /// Without this, each step has a dense result, and its number is that of
  /// `wideSteps`.
  bool joinsInPlace = true;
};

/// Returns a module with one function, whose arguments and results carry port
/// attributes. Throws an Error that names the file, and the node or input.
OwningOpRef<ModuleOp> importOnnx(const std::filesystem::path &path,
                                 const ImportOptions &options,
                                 MLIRContext &context);

/// The ONNX operators that can be imported, sorted.
std::vector<std::string> supportedOperators();

} // namespace mlir::tw
