// Settles the type and the shape of a model's inputs from the user's flags.

#pragma once

#include "compiler/Import/Builder/Tensor.h"
#include "compiler/Import/Import.h"

namespace onnx {
class GraphProto;
} // namespace onnx

namespace mlir::tw {

struct ModelInput {
  std::string name;
  ElementType type = ElementType::Undefined;
  /// With kDynamic where it is open.
  Integers shape;
  /// Of its dimensions. Empty for one that has none.
  std::vector<std::string> names;
  /// The contents, if the user froze them.
  std::optional<std::vector<std::byte>> frozen;
};

/// The graph's inputs that are not weights. Refuses one of no known rank,
/// and a flag that names nothing or contradicts the model.
std::vector<ModelInput> bindInputs(const onnx::GraphProto &graph,
                                   const ImportOptions &options);

} // namespace mlir::tw
