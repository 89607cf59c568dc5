// An ONNX file and the side files that hold its weights.

#pragma once

#include "compiler/Import/Builder/Tensor.h"
#include "runtime/System/Files.h"

#include <map>

namespace onnx {
class ModelProto;
class NodeProto;
class SparseTensorProto;
class TensorProto;
} // namespace onnx

namespace mlir::tw {

/// The package format's type for ONNX's type number. Refuses one it lacks.
ElementType fromOnnxType(int64_t number);

class ModelFile {
public:
  /// If the file is not ONNX, the error says what it seems to be.
  explicit ModelFile(const std::filesystem::path &path);

  const onnx::ModelProto &model() const;

  /// An empty node that belongs to this file as the model's own do.
  onnx::NodeProto &newNode();

  /// A constant of `tensor`, which belongs to this file. Its bytes are not
  /// copied where that can be avoided, and stay valid after this object is
  /// gone.
  Tensor load(Graph &graph, const onnx::TensorProto &tensor);
  /// The same, made dense.
  Tensor load(Graph &graph, const onnx::SparseTensorProto &tensor);

private:
  struct Messages;

  AsmResourceBlob readSideFile(const onnx::TensorProto &tensor, size_t bytes);

  std::filesystem::path folder;
  std::shared_ptr<Messages> messages;
  std::map<std::string, std::shared_ptr<tilewright::MappedFile>> sideFiles;
};

} // namespace mlir::tw
