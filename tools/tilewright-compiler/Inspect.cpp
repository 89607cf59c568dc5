// tilewright inspect, for a model that has not been compiled.

#include "compiler/Import/Mlir/ImportMlir.h"
#include "compiler/Import/Onnx/Outline.h"
#include "runtime/Base/Error.h"
#include "tools/Console/Printable.h"
#include "tools/Console/Table.h"
#include "tools/tilewright-compiler/Commands.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <fmt/ranges.h>

namespace tilewright {

using mlir::tw::Outline;
namespace json = llvm::json;

namespace {

std::string shapeText(const Outline::Port &port) {
  if (!port.shape)
    return "not declared";
  std::vector<std::string> extents;
  for (const Outline::Extent &extent : *port.shape)
    if (const auto *name = std::get_if<std::string>(&extent))
      extents.push_back(name->empty() ? "?" : *name);
    else
      extents.push_back(std::to_string(std::get<int64_t>(extent)));
  return extents.empty() ? "scalar"
                         : fmt::format("{}", fmt::join(extents, " x "));
}

std::string countText(double count) {
  return count < 1e6 ? fmt::format("{:.0f}", count)
                     : fmt::format("{:.1f} million", count / 1e6);
}

void printFact(const char *label, const std::vector<std::string> &parts) {
  fmt::print("{:<13}{}\n", label,
             parts.empty()
                 ? "none"
                 : printable(fmt::format("{}", fmt::join(parts, ", "))));
}

void printText(const Outline &outline) {
  std::vector<std::string> opsets, weights, unsupported;
  for (const auto &[domain, version] : outline.opsets)
    opsets.push_back(fmt::format("{} {}", domain, version));
  for (const auto &[type, count] : outline.weights)
    weights.push_back(fmt::format("{} {}", countText(count), type));
  Table operators("<>", {"operator", "nodes"});
  for (const Outline::Operator &op : outline.operators) {
    operators.add({op.name, std::to_string(op.nodes)});
    if (!op.isSupported)
      unsupported.push_back(op.name);
  }
  Table ports("<<<<", {"port", "name", "type", "shape"});
  for (const auto &[role, list] : {std::pair("input", &outline.inputs),
                                   std::pair("output", &outline.outputs)})
    for (const Outline::Port &port : *list)
      ports.add({role, port.name, port.type, shapeText(port)});

  printFact("producer",
            {outline.producer.empty() ? "unknown" : outline.producer});
  printFact("opsets", opsets);
  printFact("weights", weights);
  printFact("unsupported", unsupported);
  for (const Table *table : {&ports, &operators}) {
    fmt::print("\n");
    table->print();
  }
}

/// Names come from model files, and need not be valid UTF-8.
std::string valid(const std::string &name) {
  return json::isUTF8(name) ? name : json::fixUTF8(name);
}

json::Value toJson(const Outline::Extent &extent) {
  const auto *name = std::get_if<std::string>(&extent);
  if (!name)
    return std::get<int64_t>(extent);
  return name->empty() ? json::Value(nullptr) : valid(*name);
}

json::Array toJson(const std::vector<Outline::Port> &ports) {
  json::Array list;
  for (const Outline::Port &port : ports) {
    json::Value shape = nullptr;
    if (port.shape)
      shape = json::Array(llvm::map_range(
          *port.shape, [](const auto &extent) { return toJson(extent); }));
    list.push_back(json::Object{
        {"name", valid(port.name)}, {"type", port.type}, {"shape", shape}});
  }
  return list;
}

void printJson(const Outline &outline) {
  json::Object opsets, weights;
  for (const auto &[domain, version] : outline.opsets)
    opsets[valid(domain)] = version;
  // A damaged file may declare more than JSON can hold.
  for (const auto &[type, count] : outline.weights)
    weights[type] = std::isfinite(count) ? json::Value(count) : nullptr;
  json::Array operators;
  for (const Outline::Operator &op : outline.operators)
    operators.push_back(json::Object{{"name", valid(op.name)},
                                     {"nodes", op.nodes},
                                     {"supported", op.isSupported}});
  json::Value all = json::Object{{"producer", valid(outline.producer)},
                                 {"opsets", std::move(opsets)},
                                 {"weights", std::move(weights)},
                                 {"inputs", toJson(outline.inputs)},
                                 {"outputs", toJson(outline.outputs)},
                                 {"operators", std::move(operators)}};
  fmt::print("{}\n", llvm::formatv("{0:2}", all).str());
}

} // namespace

void inspectCommand(const InspectOptions &options) {
  if (mlir::tw::isMlirFile(options.model))
    throw Error(Fault::Input, options.model +
                                  ": inspect reads ONNX models and packages; "
                                  "compile this file, and inspect its package");
  Outline outline = mlir::tw::outlineOnnx(options.model);
  if (options.json)
    printJson(outline);
  else
    printText(outline);
}

} // namespace tilewright
