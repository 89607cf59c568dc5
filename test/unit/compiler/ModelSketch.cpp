// Fills in ONNX's protobuf messages.

#include "test/unit/compiler/ModelSketch.h"

#include "runtime/System/Files.h"

#include <fstream>

namespace tilewright::test {

ModelSketch::ModelSketch(std::string prefix) : prefix(std::move(prefix)) {
  model.add_opset_import()->set_version(17);
}

std::string ModelSketch::input(const Integers &shape,
                               onnx::TensorProto::DataType element) {
  onnx::ValueInfoProto *input = model.mutable_graph()->add_input();
  input->set_name(fresh());
  auto *type = input->mutable_type()->mutable_tensor_type();
  type->set_elem_type(element);
  for (std::int64_t extent : shape)
    type->mutable_shape()->add_dim()->set_dim_value(extent);
  return input->name();
}

std::string ModelSketch::weight(const Integers &shape, float first) {
  onnx::TensorProto *weight = model.mutable_graph()->add_initializer();
  weight->set_name(fresh());
  weight->set_data_type(onnx::TensorProto::FLOAT);
  weight->mutable_dims()->Add(shape.begin(), shape.end());
  for (std::int64_t at = 0; at < mlir::ShapedType::getNumElements(shape); ++at)
    weight->add_float_data(first + float(at));
  return weight->name();
}

std::string ModelSketch::bytes(const Integers &shape,
                               onnx::TensorProto::DataType element) {
  onnx::TensorProto *weight = model.mutable_graph()->add_initializer();
  weight->set_name(fresh());
  weight->set_data_type(element);
  weight->mutable_dims()->Add(shape.begin(), shape.end());
  for (std::int64_t at = 0; at < mlir::ShapedType::getNumElements(shape); ++at)
    weight->add_int32_data(int(at % 101));
  return weight->name();
}

std::string ModelSketch::node(const std::string &type,
                              const std::vector<std::string> &inputs,
                              const Attributes &attributes) {
  onnx::NodeProto *node = model.mutable_graph()->add_node();
  auto [domain, own] = llvm::StringRef(type).split("::");
  node->set_op_type(own.empty() ? type : own.str());
  node->set_domain(own.empty() ? "" : domain.str());
  node->mutable_input()->Add(inputs.begin(), inputs.end());
  node->add_output(fresh());
  for (const auto &[name, value] : attributes) {
    onnx::AttributeProto *attribute = node->add_attribute();
    attribute->set_name(name);
    if (const auto *list = std::get_if<Integers>(&value))
      attribute->mutable_ints()->Add(list->begin(), list->end());
    else if (const auto *text = std::get_if<std::string>(&value))
      attribute->set_s(*text);
    else
      attribute->set_i(std::get<std::int64_t>(value));
  }
  return node->output(0);
}

std::map<std::string, std::int64_t>
ModelSketch::open(llvm::function_ref<bool(std::int64_t)> chooses) {
  std::map<std::string, std::int64_t> extents;
  for (onnx::ValueInfoProto &input : *model.mutable_graph()->mutable_input())
    for (auto &dim : *input.mutable_type()
                          ->mutable_tensor_type()
                          ->mutable_shape()
                          ->mutable_dim())
      if (std::int64_t extent = dim.dim_value(); chooses(extent)) {
        dim.set_dim_param("n" + std::to_string(extent));
        extents[dim.dim_param()] = extent;
      }
  return extents;
}

format::PackageT
ModelSketch::compile(mlir::tw::Workspace &workspace,
                     const mlir::tw::ImportOptions &options) const {
  onnx::ModelProto whole = model;
  whole.mutable_graph()->add_output()->set_name(
      model.graph().node().rbegin()->output(0));
  TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "model.onnx";
  std::ofstream(path, std::ios::binary) << whole.SerializeAsString();
  std::vector programs{options};
  return mlir::tw::compileGraph(workspace, path, programs).table;
}

} // namespace tilewright::test
