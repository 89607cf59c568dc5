// If imports the branch that is taken. Loop and Scan are unrolled.

#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Limits.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Onnx/Structure.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

bool holds(const Tensor &condition) { return soleInteger(condition) != 0; }

Items importIf(const StructureNode &node) {
  return node.import(
      node.subgraph(holds(node.input(0)) ? "then_branch" : "else_branch"), {});
}

void requireTrips(bool withinLimit) {
  require(withinLimit,
          "it runs more than the limit of {} iterations that can be unrolled",
          maxTrips);
}

/// A body that runs again and again. Its first outputs are the next inputs, and
/// the others are collected.
class Iterations {
public:
  Iterations(const StructureNode &node, Items initial)
      : state(std::move(initial)), node(node), body(node.subgraph("body")) {
    require(body.output_size() >= std::ssize(state),
            "expected its body to have at least {} outputs, found {}",
            state.size(), body.output_size());
    collected.resize(body.output_size() - state.size());
  }

  void run(Items inputs) {
    Items outputs = node.import(body, std::move(inputs));
    for (auto [position, parts] : llvm::enumerate(collected))
      parts.push_back(asTensor(outputs[state.size() + position]));
    outputs.resize(state.size());
    state = std::move(outputs);
  }

  /// Collected output number `position`, with its iterations along `axis`.
  Tensor stacked(size_t position, int64_t axis) const {
    if (!collected[position].empty())
      return stack(collected[position], axis);
    Tensor one = stack({placeholder(state.size() + position)}, axis);
    return slice(one, one.axis(axis), 0, 0);
  }

  Items state;
  std::vector<Sequence> collected;

private:
  /// A tensor like an output of a body that never ran.
  Tensor placeholder(size_t position) const {
    const onnx::ValueInfoProto &output = body.output(int(position));
    const auto &declared = output.type().tensor_type();
    Shape shape;
    for (const auto &dim : declared.shape().dim())
      shape.push_back(dim.has_dim_value() ? dim.dim_value() : -1);
    require(declared.has_shape() && !llvm::is_contained(shape, -1),
            "it has no iteration, and its body declares no shape for '{}'",
            output.name());
    return broadcast(node.graph().scalar(fromOnnxType(declared.elem_type()), 0),
                     shape);
  }

  const StructureNode &node;
  const onnx::GraphProto &body;
};

/// A scalar, unless the body declares it as a vector of one.
Tensor iterationNumber(const StructureNode &node, int64_t number) {
  const onnx::GraphProto &body = node.subgraph("body");
  bool isVector = body.input_size() > 0 &&
                  body.input(0).type().tensor_type().shape().dim_size() == 1;
  return node.graph().integers(Shape(isVector ? 1 : 0, 1), number);
}

/// The condition is the first of the state. If the node has none, what the body
/// makes of it is ignored.
Items importLoop(const StructureNode &node) {
  Tensor count = node.optionalInput(0);
  Tensor condition = node.optionalInput(1);
  int64_t trips = count ? soleInteger(count) : maxTrips + 1;
  Items initial{condition ? condition
                          : node.graph().scalar(ElementType::Bool, 1)};
  for (size_t position = 2; position < node.items.size(); ++position)
    initial.push_back(node.items[position]);
  Iterations loop(node, std::move(initial));

  Value previous;
  for (int64_t number = 0; number < trips; ++number) {
    Tensor goesOn = asTensor(loop.state.front());
    if (condition && !holds(goesOn))
      break;
    // A condition that the body hands on unchanged will not end the loop.
    bool mayEnd = condition && goesOn.value() != previous;
    requireTrips(number < maxTrips && (mayEnd || trips <= maxTrips));
    previous = goesOn.value();
    Items inputs{iterationNumber(node, number)};
    llvm::append_range(inputs, loop.state);
    loop.run(std::move(inputs));
  }
  Items results(loop.state.begin() + 1, loop.state.end());
  for (size_t position : llvm::seq(loop.collected.size()))
    results.emplace_back(loop.stacked(position, 0));
  return results;
}

/// An attribute with an entry, by default zero, for each of `count` tensors.
Integers perTensor(const Node &node, StringRef name, size_t count) {
  Integers values = node.integers(name, Integers(count));
  require(values.size() == count, "expected {} entries in '{}', found {}",
          count, name.str(), values.size());
  return values;
}

/// The slices of each scanned input, in the order in which they are visited.
std::vector<Sequence> scannedSlices(const StructureNode &node, size_t first) {
  size_t count = node.items.size() - first;
  Integers axes = perTensor(node, "scan_input_axes", count);
  Integers backwards = perTensor(node, "scan_input_directions", count);
  int64_t trips = node.input(first).dim(axes.front());
  requireTrips(trips <= maxTrips);
  std::vector<Sequence> all(count);
  for (auto [position, slices] : llvm::enumerate(all)) {
    Tensor x = node.input(first + position);
    int64_t axis = x.axis(axes[position]);
    require(x.dim(axis) == trips, "cannot scan {} and {} elements together",
            trips, x.dim(axis));
    for (int64_t index : llvm::seq(trips))
      slices.push_back(squeeze(slice(x, axis, index, 1), axis));
    if (backwards[position] != 0)
      std::ranges::reverse(slices);
  }
  return all;
}

Items importScan(const StructureNode &node) {
  require(node.opset() >= 9, "Scan is supported from opset 9; export the model "
                             "with a newer one");
  int64_t scanned = node.integer("num_scan_inputs");
  require(scanned > 0 && scanned <= std::ssize(node.items),
          "cannot scan {} of {} inputs", scanned, node.items.size());
  Iterations scan(node, Items(node.items.begin(), node.items.end() - scanned));
  std::vector<Sequence> slices = scannedSlices(node, scan.state.size());
  for (size_t number : llvm::seq(slices.front().size())) {
    Items inputs = scan.state;
    for (const Sequence &input : slices)
      inputs.emplace_back(input[number]);
    scan.run(std::move(inputs));
  }

  size_t count = scan.collected.size();
  Integers axes = perTensor(node, "scan_output_axes", count);
  Integers backwards = perTensor(node, "scan_output_directions", count);
  Items results = scan.state;
  for (size_t position : llvm::seq(count)) {
    if (backwards[position] != 0)
      std::ranges::reverse(scan.collected[position]);
    results.emplace_back(scan.stacked(position, axes[position]));
  }
  return results;
}

} // namespace

StructureTable controlFlowOperators() {
  return {{"If", importIf}, {"Loop", importLoop}, {"Scan", importScan}};
}

} // namespace mlir::tw
