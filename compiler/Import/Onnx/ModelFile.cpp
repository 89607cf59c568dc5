// Parses an ONNX file, and finds each tensor's bytes in whichever of its three
// forms they take: raw, in a typed field, or in a side file.

#include "compiler/Import/Onnx/ModelFile.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Builder/Codes.h"
#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Limits.h"
#include "runtime/Base/InputFiles.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/stubs/logging.h>
#include <onnx/onnx_pb.h>

#include <deque>

namespace mlir::tw {
namespace {

StringRef textOf(const tilewright::MappedFile &file) {
  return {reinterpret_cast<const char *>(file.bytes().data()),
          file.bytes().size()};
}

/// What a file that does not parse seems to be, and what to do about it.
StringRef diagnose(StringRef bytes) {
  StringRef text = bytes.take_front(256);
  text.consume_front("\xEF\xBB\xBF");
  if (bytes.empty())
    return "the file is empty; export or download the model again";
  if (text.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not an ONNX model; fetch the model with "
           "'git lfs pull'";
  if (text.ltrim().starts_with("<"))
    return "this is a web page, not an ONNX model; download the raw file";
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02"))
    return "this is a PyTorch checkpoint or another archive, not an ONNX "
           "model; "
           "export the model with torch.onnx.export";
  if (bytes.starts_with("\x89HDF"))
    return "this is a Keras HDF5 file, not an ONNX model; export the model "
           "with "
           "model.export(path, format=\"onnx\")";
  if (bytes.substr(8).starts_with("{\""))
    return "this is a safetensors file, which holds weights but no graph; load "
           "the model and export it to ONNX, as with torch.onnx.export";
  if (bytes.size() > size_t(std::numeric_limits<int>::max()))
    return "an ONNX file cannot hold more than 2 GB; save the model with its "
           "weights in a side file (save_as_external_data=True)";
  return "this is not an ONNX model, or it is truncated or damaged; export or "
         "download it again";
}

bool parse(StringRef bytes, onnx::ModelProto &model) {
  if (bytes.size() > size_t(std::numeric_limits<int>::max()))
    return false;
  google::protobuf::LogSilencer silencer;
  google::protobuf::io::CodedInputStream stream(bytes.bytes_begin(),
                                                int(bytes.size()));
  // A subgraph lies three messages deep. A model well past the limit on nesting
  // still parses, so that its refusal can name that limit.
  stream.SetRecursionLimit(16 * maxNesting);
  return model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

/// Side files belong to the model even where --stop-at leaves them unread.
void noteSideFiles(const onnx::GraphProto &graph,
                   const std::filesystem::path &folder) {
  auto note = [&](const onnx::TensorProto &tensor) {
    for (const auto &entry : tensor.external_data())
      if (entry.key() == "location")
        tilewright::noteInputFile(folder / entry.value());
  };
  llvm::for_each(graph.initializer(), note);
  for (const onnx::NodeProto &node : graph.node())
    for (const onnx::AttributeProto &attribute : node.attribute()) {
      note(attribute.t());
      if (attribute.has_g())
        noteSideFiles(attribute.g(), folder);
    }
}

/// A blob of memory that `owner` keeps alive.
AsmResourceBlob borrow(StringRef bytes, std::shared_ptr<const void> owner) {
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      ArrayRef(bytes.data(), bytes.size()), 1,
      [owner = std::move(owner)](void *, size_t, size_t) {});
}

/// A byte for each element of `bits`. The first of a packed byte is its lowest.
AsmResourceBlob unpacked(ArrayRef<char> packed, size_t elements, size_t bits) {
  auto codes = std::make_shared<std::string>(elements, '\0');
  for (auto [position, code] : llvm::enumerate(*codes))
    code =
        char((uint8_t(packed[position * bits / 8]) >> (position * bits % 8)) &
             ((1 << bits) - 1));
  return borrow(*codes, codes);
}

/// The low `width` bytes of each value.
template <typename Field>
std::string narrowed(const Field &field, size_t width) {
  std::string bytes;
  for (auto value : field)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

std::string readTypedField(const onnx::TensorProto &tensor, ElementType type) {
  size_t width = tilewright::elementBytes(type);
  switch (type) {
  case ElementType::F32:
    return narrowed(tensor.float_data(), width);
  case ElementType::F64:
    return narrowed(tensor.double_data(), width);
  case ElementType::I64:
    return narrowed(tensor.int64_data(), width);
  case ElementType::U32:
  case ElementType::U64:
    return narrowed(tensor.uint64_data(), width);
  default:
    return narrowed(tensor.int32_data(), width);
  }
}

} // namespace

ElementType fromOnnxType(int64_t number) {
  for (ElementType type : format::EnumValuesElementType())
    if (type != ElementType::Undefined && int64_t(type) == number)
      return type;
  StringRef name = onnx::TensorProto::DataType_IsValid(int(number))
                       ? onnx::TensorProto::DataType_Name(int(number))
                       : StringRef("unknown");
  refuse("the element type number {} ({}) is not supported", number,
         name.lower());
}

struct ModelFile::Messages {
  onnx::ModelProto model;
  std::deque<onnx::NodeProto> nodes;
};

const onnx::ModelProto &ModelFile::model() const { return messages->model; }

onnx::NodeProto &ModelFile::newNode() { return messages->nodes.emplace_back(); }

ModelFile::ModelFile(const std::filesystem::path &path)
    : folder(path.parent_path()), messages(std::make_shared<Messages>()) {
  tilewright::MappedFile file(path);
  StringRef bytes = textOf(file);
  require(parse(bytes, messages->model) && model().has_graph() &&
              model().opset_import_size() > 0,
          "{}: {}", path.string(), diagnose(bytes).str());
  noteSideFiles(model().graph(), folder);
}

AsmResourceBlob ModelFile::readSideFile(const onnx::TensorProto &tensor,
                                        size_t bytes) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = bytes;
  for (const auto &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if (entry.key() == "offset" || entry.key() == "length")
      require(!StringRef(entry.value())
                   .getAsInteger(10, entry.key() == "offset" ? offset : length),
              "its {} '{}' is not a number", entry.key(), entry.value());
  }
  // Symbolic links are followed, as a model hub's cache is made of them.
  std::filesystem::path relative(location);
  require(!location.empty() && relative.is_relative() &&
              !llvm::is_contained(relative, "..") &&
              !llvm::is_contained(location, '\0'),
          "its side file '{}' lies outside the model's folder; keep weights "
          "beside the model",
          location);
  auto &file = sideFiles[location];
  if (!file)
    file = std::make_shared<tilewright::MappedFile>(folder / relative);
  require(
      offset <= file->bytes().size() && length <= file->bytes().size() - offset,
      "its side file '{}' is truncated; export or download it again", location);
  return borrow(textOf(*file).substr(offset, length), file);
}

Tensor ModelFile::load(Graph &graph, const onnx::TensorProto &tensor) {
  ElementType type = fromOnnxType(tensor.data_type());
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  size_t elements = elementsIn(shape).fixed();
  size_t perByte = isCoded(type) ? 8 / codeBits(type) : 1;
  size_t bytes =
      llvm::divideCeil(elements, perByte) * tilewright::elementBytes(type);
  AsmResourceBlob blob;
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    blob = readSideFile(tensor, bytes);
  } else if (tensor.has_raw_data()) {
    blob = borrow(tensor.raw_data(), messages);
  } else {
    auto copy = std::make_shared<std::string>(readTypedField(tensor, type));
    blob = borrow(*copy, copy);
  }
  require(blob.getData().size() == bytes,
          "expected {} bytes for {} {}, found {}; the model is damaged", bytes,
          spell(shape), spell(type), blob.getData().size());
  if (perByte > 1)
    blob = unpacked(blob.getData(), elements, codeBits(type));
  return graph.constant(type, shape, std::move(blob));
}

Tensor ModelFile::load(Graph &graph, const onnx::SparseTensorProto &tensor) {
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  Tensor values = load(graph, tensor.values());
  Tensor zeros = broadcast(graph.scalar(values.type(), 0), elementsIn(shape));
  if (values.size() == 0)
    return reshape(zeros, shape);
  // An index is a flat position, or a row of coordinates.
  Tensor indices = load(graph, tensor.indices());
  Tensor flat = indices;
  if (indices.rank() == 2 && indices.dim(1) == std::ssize(shape))
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      Tensor coordinate = slice(indices, 1, axis, 1);
      checkedIndices(coordinate, extent);
      flat = axis == 0 ? coordinate : flat * extent + coordinate;
    }
  return reshape(
      scatter(zeros,
              positionsIn(zeros.size(), reshape(flat, values.elements())),
              reshape(values, values.elements()), 0),
      shape);
}

} // namespace mlir::tw
