// An ONNX file and the side files that hold its weights.

#pragma once

#include "compiler/Import/Builder/Tensor.h"
#include "runtime/Base/Files.h"

#include <map>

namespace onnx {
class ModelProto;
class TensorProto;
} // namespace onnx

namespace mlir::tw {

/// The package format's type for ONNX's type number. Refuses one it lacks.
ElementType fromOnnxType(int64_t number);

class ModelFile {
public:
  /// If the file is not ONNX, the error says what it seems to be.
  explicit ModelFile(const std::filesystem::path &path);

  const onnx::ModelProto &model() const { return *proto; }

  /// A constant of `tensor`, which belongs to this file. Its bytes are not
  /// copied where that can be avoided, and stay valid after this object is
  /// gone.
  Tensor load(Graph &graph, const onnx::TensorProto &tensor);

private:
  AsmResourceBlob readSideFile(const onnx::TensorProto &tensor, size_t bytes);

  std::filesystem::path folder;
  std::shared_ptr<onnx::ModelProto> proto;
  std::map<std::string, std::shared_ptr<tilewright::MappedFile>> sideFiles;
};

} // namespace mlir::tw
