// Reads functions, with the fields that ONNX gained after version 1.12. Under
// a schema that old, protobuf keeps those as unknown fields.

#include "compiler/Import/Onnx/Functions.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

/// The numbers of those fields in onnx.proto.
constexpr int nodeOverloadField = 8;
constexpr int functionDefaultsField = 11;
constexpr int functionOverloadField = 13;

/// The encoded values of a field of strings or messages, whether or not the
/// schema knows it.
std::vector<std::string> readField(const google::protobuf::Message &message,
                                   int number) {
  using google::protobuf::UnknownField;
  google::protobuf::UnknownFieldSet all;
  const auto *fields = &message.GetReflection()->GetUnknownFields(message);
  if (message.GetDescriptor()->FindFieldByNumber(number) != nullptr &&
      all.ParseFromString(message.SerializeAsString()))
    fields = &all;
  std::vector<std::string> values;
  for (int position : llvm::seq(fields->field_count()))
    if (const UnknownField &field = fields->field(position);
        field.number() == number &&
        field.type() == UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  return values;
}

std::string overloadOf(const google::protobuf::Message &message, int number) {
  std::vector<std::string> values = readField(message, number);
  return values.empty() ? "" : values.back();
}

Attributes defaultsOf(const onnx::FunctionProto &function, ModelFile &file) {
  Attributes defaults;
  onnx::NodeProto &holder = file.newNode();
  for (const std::string &bytes : readField(function, functionDefaultsField)) {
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
    std::pair key(operatorName(proto.domain(), proto.name()),
                  overloadOf(proto, functionOverloadField));
    Function function{&proto, Routine(proto), defaultsOf(proto, file)};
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
  key.second = overloadOf(node, nodeOverloadField);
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
