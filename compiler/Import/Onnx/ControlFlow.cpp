// If, Loop and Scan. What is known when compiling is settled then.

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Iterations.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

Items importIf(const StructureNode &node) {
  auto branch = [&](bool taken) {
    return node.import(node.subgraph(taken ? "then_branch" : "else_branch"),
                       {});
  };
  if (node.taken)
    return branch(*node.taken);
  Extent condition = truthOf(node.input(0));
  if (condition.isFixed())
    return branch(condition != 0);
  try {
    return chooseItems(node.graph(), condition, branch);
  } catch (const Mismatch &) {
    throw Fork{condition};
  }
}

/// A scalar, unless the body declares its input as a vector of one.
Tensor asDeclared(const Tensor &scalar, const onnx::GraphProto &body,
                  int input) {
  bool isVector =
      body.input_size() > input &&
      body.input(input).type().tensor_type().shape().dim_size() == 1;
  return reshape(scalar, Shape(isVector ? 1 : 0, 1));
}

/// Exporters write the largest integer for a loop with no such limit.
std::optional<Extent> tripsOf(const Tensor &count) {
  if (!count || (count.isKnown() && soleInteger(count) >= maxTensorElements))
    return std::nullopt;
  return readCount({clamp(count, 0, maxTensorElements - 1), 16});
}

/// As in ONNX Runtime, the body's condition counts even if the node has none.
Items importLoop(const StructureNode &node) {
  const onnx::GraphProto &body = node.subgraph("body");
  Items initial;
  for (size_t position = 2; position < node.items.size(); ++position)
    initial.push_back(node.items[position]);
  // An iteration runs only where its condition holds.
  Tensor condition = node.optionalInput(1);
  Tensor holds = node.graph().scalar(ElementType::Bool, 1);
  holds =
      condition && condition.isKnown() ? condition : asDeclared(holds, body, 1);

  Iterations loop(node, std::move(initial), body.output_size() - 1);
  loop.run(tripsOf(node.optionalInput(0)), condition ? condition : holds,
           [&](const Tensor &number, Items inputs) {
             inputs.insert(inputs.begin(),
                           {asDeclared(number, body, 0), holds});
             return node.import(body, std::move(inputs));
           });
  Items results = loop.carried();
  for (size_t position : llvm::seq(loop.collectedCount()))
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

Tensor reversed(const Tensor &x, int64_t axis) {
  return sliceUnchecked(x, axis, x.extent(axis) - 1, x.extent(axis), -1);
}

Items importScan(const StructureNode &node) {
  require(node.opset() >= 9, "Scan is supported from opset 9; export the model "
                             "with a newer one");
  int64_t scanned = node.integer("num_scan_inputs");
  require(scanned > 0 && scanned <= std::ssize(node.items),
          "cannot scan {} of {} inputs", scanned, node.items.size());
  size_t first = node.items.size() - scanned;
  Integers axes = perTensor(node, "scan_input_axes", scanned);
  Integers backwards = perTensor(node, "scan_input_directions", scanned);
  Extent trips = node.input(first).extent(axes.front());
  for (auto [position, axis] : llvm::enumerate(axes)) {
    Extent own = node.input(first + position).extent(axis);
    require(node.graph().needEqual(
                own, trips, "it cannot scan {1} and {0} elements together"),
            "cannot scan {} and {} elements together", trips, own);
  }

  const onnx::GraphProto &body = node.subgraph("body");
  Iterations scan(node, Items(node.items.begin(), node.items.end() - scanned),
                  body.output_size());
  scan.run(trips, {}, [&](const Tensor &number, Items inputs) {
    for (auto [position, axis] : llvm::enumerate(axes)) {
      Tensor x = node.input(first + position);
      inputs.emplace_back(
          gather(x, backwards[position] != 0 ? (trips - 1) - number : number,
                 x.axis(axis)));
    }
    Items outputs = node.import(body, std::move(inputs));
    outputs.insert(outputs.begin(), number);
    return outputs;
  });

  Items results = scan.carried();
  for (auto [position, axis, isReversed] : llvm::enumerate(
           perTensor(node, "scan_output_axes", scan.collectedCount()),
           perTensor(node, "scan_output_directions", scan.collectedCount()))) {
    Tensor y = scan.stacked(position, axis);
    results.emplace_back(isReversed != 0 ? reversed(y, y.axis(axis)) : y);
  }
  return results;
}

} // namespace

StructureTable controlFlowOperators() {
  return {{"If", importIf}, {"Loop", importLoop}, {"Scan", importScan}};
}

} // namespace mlir::tw
