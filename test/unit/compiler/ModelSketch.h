// Writes small ONNX models for tests, and compiles them as far as their
// kernels.

#pragma once

#include "compiler/Compiler.h"

#include <onnx/onnx_pb.h>

#include <variant>

namespace tilewright::test {

using Integers = std::vector<std::int64_t>;
using Attributes =
    std::map<std::string, std::variant<std::int64_t, Integers, std::string>>;

/// Values are named by the strings that its methods return. The last node's
/// result is the model's output.
class ModelSketch {
public:
  explicit ModelSketch(std::string prefix = "v");

  std::string
  input(const Integers &shape,
        onnx::TensorProto::DataType element = onnx::TensorProto::FLOAT);
  /// Its elements count up from `first`.
  std::string weight(const Integers &shape, float first = 1);
  /// A weight of UINT8 or INT8.
  std::string bytes(const Integers &shape, onnx::TensorProto::DataType element);
  /// The type may start with a domain and "::".
  std::string node(const std::string &type,
                   const std::vector<std::string> &inputs,
                   const Attributes &attributes = {});

  /// Leaves open each dimension of an input whose extent `chooses` accepts, and
  /// returns their extents by name. Equal ones share a name.
  std::map<std::string, std::int64_t>
  open(llvm::function_ref<bool(std::int64_t)> chooses);

  format::PackageT compile(mlir::tw::Workspace &workspace,
                           const mlir::tw::ImportOptions &options = {}) const;

private:
  std::string fresh() { return prefix + std::to_string(count++); }

  onnx::ModelProto model;
  std::string prefix;
  int count = 0;
};

} // namespace tilewright::test
