// Reads functions, with the fields that are in NewerFields.proto.

#include "compiler/Import/Onnx/Functions.h"

#include "compiler/Import/Onnx/NewerFields.pb.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

namespace newer = tilewright::newer;

/// Protobuf keeps the fields that its schema lacks, and writes them out again.
template <typename Newer>
Newer reread(const google::protobuf::Message &message) {
  Newer fields;
  fields.ParseFromString(message.SerializeAsString());
  return fields;
}

Attributes defaultsOf(const onnx::FunctionProto &function,
                      const newer::FunctionProto &fields, ModelFile &file) {
  Attributes defaults;
  onnx::NodeProto &holder = file.newNode();
  for (const std::string &bytes : fields.attribute_proto()) {
    onnx::AttributeProto *attribute = holder.add_attribute();
    require(attribute->ParseFromString(bytes),
            "function '{}' has a damaged attribute; export the model again",
            function.name());
    defaults[attribute->name()] = attribute;
  }
  return defaults;
}

bool isReference(const onnx::AttributeProto &attribute) {
  return !attribute.ref_attr_name().empty();
}

} // namespace

Attributes Function::attributesOf(const onnx::NodeProto &call) const {
  Attributes attributes = defaults;
  for (const onnx::AttributeProto &attribute : call.attribute())
    attributes[attribute.name()] = &attribute;
  return attributes;
}

Functions::Functions(ModelFile &file) {
  for (const onnx::FunctionProto &proto : file.model().functions()) {
    auto fields = reread<newer::FunctionProto>(proto);
    std::pair key(operatorName(proto.domain(), proto.name()),
                  fields.overload());
    Function function{&proto, Routine(proto), defaultsOf(proto, fields, file)};
    require(functions.emplace(key, std::move(function)).second,
            "two functions are named {}", key.first);
  }
}

const Function *Functions::calledBy(const onnx::NodeProto &node) const {
  std::pair<std::string, std::string> key(operatorName(node), "");
  // Most nodes call nothing, and their overloads need not be read.
  auto found = functions.lower_bound(key);
  if (found == functions.end() || found->first.first != key.first)
    return nullptr;
  key.second = reread<newer::NodeProto>(node).overload();
  found = functions.find(key);
  return found == functions.end() ? nullptr : &found->second;
}

const onnx::NodeProto &resolveReferences(const onnx::NodeProto &node,
                                         const Attributes &attributes,
                                         ModelFile &file) {
  if (llvm::none_of(node.attribute(), isReference))
    return node; // NOLINT(bugprone-return-const-ref-from-parameter)
  onnx::NodeProto &copy = file.newNode();
  copy = node;
  copy.clear_attribute();
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (!isReference(attribute)) {
      *copy.add_attribute() = attribute;
    } else if (const auto *value =
                   attributes.lookup(attribute.ref_attr_name())) {
      require(!value->has_g(),
              "the function's attribute '{}' is a graph, which is not "
              "supported; inline the function with onnx.inliner",
              attribute.ref_attr_name());
      (*copy.add_attribute() = *value).set_name(attribute.name());
    }
  }
  return copy;
}

} // namespace mlir::tw
