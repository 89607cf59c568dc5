// A model's local functions: which one a node calls, and with what attributes.

#pragma once

#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Onnx/Routine.h"

#include "llvm/ADT/StringMap.h"

namespace onnx {
class AttributeProto;
} // namespace onnx

namespace mlir::tw {

using Attributes = llvm::StringMap<const onnx::AttributeProto *>;

struct Function {
  const onnx::FunctionProto *proto = nullptr;
  Routine routine;
  Attributes defaults;

  /// The defaults, overridden by the attributes of `call`.
  Attributes attributesOf(const onnx::NodeProto &call) const;
};

class Functions {
public:
  explicit Functions(ModelFile &file);

  /// Null if `node` calls none.
  const Function *calledBy(const onnx::NodeProto &node) const;

private:
  /// By operator name and overload.
  std::map<std::pair<std::string, std::string>, Function> functions;
};

/// `node`, or a copy of it in `file` whose references to the attributes of its
/// function are replaced by their values. One that has no value is left out.
const onnx::NodeProto &resolveReferences(const onnx::NodeProto &node,
                                         const Attributes &attributes,
                                         ModelFile &file);

} // namespace mlir::tw
