// What an operator's definition sees of one ONNX node.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace onnx {
class AttributeProto;
class NodeProto;
} // namespace onnx

namespace mlir::tw {

class ModelFile;

using Tensors = SmallVector<Tensor, 2>;

using Reals = SmallVector<double>;

class Node {
public:
  Node(const onnx::NodeProto &proto, Tensors inputs, int64_t opset,
       Graph &graph, ModelFile &file)
      : proto(proto), operands(std::move(inputs)), version(opset), owner(graph),
        file(file) {}

  Graph &graph() const { return owner; }
  int64_t opset() const { return version; }
  size_t outputCount() const;
  /// This node's attributes with other inputs, for a definition that builds on
  /// another.
  Node with(Tensors inputs, std::optional<int64_t> opset = {}) const {
    return {proto, std::move(inputs), opset.value_or(version), owner, file};
  }

  /// Refuses a node that lacks the input.
  Tensor input(size_t position) const;
  /// A false tensor where the input is absent or was skipped with "".
  Tensor optionalInput(size_t position) const;
  /// One or more, none of them skipped.
  Tensors inputs() const;

  bool has(StringRef name) const { return find(name) != nullptr; }
  /// Without a fallback, an attribute is required.
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;
  bool flag(StringRef name, bool fallback = false) const {
    return integer(name, fallback) != 0;
  }
  double real(StringRef name, std::optional<double> fallback = {}) const;
  Integers integers(StringRef name,
                    std::optional<Integers> fallback = {}) const;
  Reals reals(StringRef name, std::optional<Reals> fallback = {}) const;
  Tensor tensor(StringRef name) const;
  std::string text(StringRef name) const;
  /// Empty where the attribute is absent.
  std::vector<std::string> texts(StringRef name) const;
  /// One of `choices`, of which the first is the default.
  std::string choice(StringRef name, ArrayRef<StringRef> choices) const;

  /// A list that older opsets give as the attribute `name`, and newer ones as a
  /// constant input.
  std::optional<Integers> list(StringRef name, size_t position) const;
  /// The same, where the input may follow from extents. Empty if absent.
  Shape extents(StringRef name, size_t position) const;

private:
  const onnx::AttributeProto *find(StringRef name) const;
  const onnx::AttributeProto &get(StringRef name, int type) const;

  const onnx::NodeProto &proto;
  Tensors operands;
  int64_t version;
  Graph &owner;
  ModelFile &file;
};

/// The only element of a constant.
int64_t soleInteger(const Tensor &tensor);
double soleReal(const Tensor &tensor);

} // namespace mlir::tw
