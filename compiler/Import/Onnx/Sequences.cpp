// Sequences and optionals. A sequence is a list of tensors while compiling,
// until its length or a position in it depends on the run.

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Limits.h"
#include "compiler/Import/Onnx/Structure.h"

namespace mlir::tw {
namespace {

void requireLength(int64_t length) {
  require(length <= maxSequenceLength,
          "a sequence has {} tensors, and the limit is {}", length,
          maxSequenceLength);
}

const Sequence &asSequence(const Item &item) {
  if (std::holds_alternative<List>(item))
    throw Limitation("a sequence whose length depends on the run can only be "
                     "appended to, read and joined");
  require(std::holds_alternative<Sequence>(item),
          "expected a sequence, found a tensor");
  return std::get<Sequence>(item);
}

/// A position up to `last`, which counts from the end when it is negative. An
/// absent one means `last`.
int64_t positionIn(const Sequence &sequence, const Tensor &given,
                   int64_t last) {
  int64_t length = std::ssize(sequence);
  int64_t position = given ? soleInteger(given) : last;
  require(position >= -length && position <= last,
          "position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Items importEmpty(const StructureNode &) { return {Sequence()}; }

Items importConstruct(const StructureNode &node) {
  Tensors parts = node.inputs();
  requireLength(std::ssize(parts));
  return {Sequence(parts.begin(), parts.end())};
}

Items importLength(const StructureNode &node) {
  const auto *list = std::get_if<List>(&node.item(0));
  return {node.graph().number(ElementType::I64,
                              list ? list->length()
                                   : asSequence(node.item(0)).size())};
}

Items importAt(const StructureNode &node) {
  if (const auto *list = std::get_if<List>(&node.item(0)))
    return {list->at(node.input(1))};
  const Sequence &sequence = asSequence(node.item(0));
  require(!sequence.empty(),
          "every position is out of range for an empty sequence");
  if (!node.input(1).isKnown())
    return {List(node.graph(), *formOf(sequence), sequence).at(node.input(1))};
  return {
      sequence[positionIn(sequence, node.input(1), std::ssize(sequence) - 1)]};
}

Items importInsert(const StructureNode &node) {
  if (std::holds_alternative<List>(node.item(0)) && !node.optionalInput(2))
    return {appended(node.item(0), node.input(1))};
  Sequence sequence = asSequence(node.item(0));
  requireLength(std::ssize(sequence) + 1);
  int64_t position =
      positionIn(sequence, node.optionalInput(2), std::ssize(sequence));
  sequence.insert(sequence.begin() + position, node.input(1));
  return {std::move(sequence)};
}

Items importErase(const StructureNode &node) {
  Sequence sequence = asSequence(node.item(0));
  int64_t position =
      positionIn(sequence, node.optionalInput(1), std::ssize(sequence) - 1);
  sequence.erase(sequence.begin() + position);
  return {std::move(sequence)};
}

/// A scalar `split` is the size of every part but a smaller last one.
Tensor partSizes(const Tensor &x, int64_t axis, const Tensor &split) {
  if (split && split.rank() > 0)
    return split;
  Graph &graph = x.graph();
  Extent size = split ? readCount({minimum(promote(split, ElementType::I64),
                                           Extent::max(x.extent(axis), 1))})
                      : 1;
  require(graph.needAtMost(1, size, "its parts have a size of {1}"),
          "expected a positive size for the parts, found {}", size);
  Extent extent = x.extent(axis);
  return minimum(
      extent - iota(graph, graph.facts.settled(extent.ceilDiv(size))) * size,
      size);
}

Items importSplit(const StructureNode &node) {
  Tensor x = node.input(0);
  Tensor split = node.optionalInput(1);
  int64_t axis = x.axis(node.integer("axis", 0));
  bool squeezes = !split && !node.flag("keepdims", true);
  if (!split && !x.extent(axis).isFixed()) {
    Tensor parts = swapAxes(unsqueeze(x, 0), 0, axis + 1);
    return {List::unstack(squeezes ? squeeze(parts, axis + 1) : parts)};
  }
  Tensor sizes = partSizes(x, axis, split);
  if (!sizes.elements().isFixed())
    return {List::split(x, axis, sizes)};
  requireLength(sizes.size());
  Sequence parts;
  Extent start = 0;
  for (const Extent &size : shapeIn(sizes)) {
    Tensor part = slice(x, axis, start, size);
    parts.push_back(squeezes ? squeeze(part, axis) : part);
    start += size;
  }
  require(
      node.graph().needEqual(start, x.extent(axis),
                             "its parts add up to {0}, but the axis has {1}"),
      "the parts add up to {}, but the axis has {}", start, x.extent(axis));
  return {std::move(parts)};
}

Items importConcat(const StructureNode &node) {
  int64_t axis = node.integer("axis");
  if (node.flag("new_axis"))
    return {stack(node.item(0), axis)};
  if (const auto *list = std::get_if<List>(&node.item(0)))
    return {list->joined(axis)};
  const Sequence &parts = asSequence(node.item(0));
  require(!parts.empty(), "cannot join an empty sequence");
  return {concat(parts, parts.front().axis(axis))};
}

Items importMap(const StructureNode &node) {
  Items results(node.outputCount(), Sequence());
  size_t length = asSequence(node.item(0)).size();
  for (size_t position : llvm::seq(length)) {
    Items inputs;
    for (const Item &item : node.items) {
      bool isShared = std::holds_alternative<Tensor>(item);
      require(isShared || asSequence(item).size() == length,
              "its sequences differ in length");
      inputs.push_back(isShared ? item : asSequence(item)[position]);
    }
    Items outputs = node.import(node.subgraph("body"), inputs);
    for (auto [result, output] : llvm::zip(results, outputs))
      result = appended(std::move(result), asTensor(output));
  }
  return results;
}

Items importIdentity(const StructureNode &node) { return {node.item(0)}; }

bool hasElement(const StructureNode &node) {
  return !node.items.empty() &&
         (!std::holds_alternative<Tensor>(node.item(0)) ||
          node.optionalInput(0));
}

Items importOptional(const StructureNode &node) {
  return {hasElement(node) ? node.item(0) : Tensor()};
}

Items importHasElement(const StructureNode &node) {
  return {node.graph().scalar(ElementType::Bool, hasElement(node) ? 1 : 0)};
}

Items importGetElement(const StructureNode &node) {
  require(hasElement(node), "the optional is empty");
  return {node.item(0)};
}

} // namespace

StructureTable sequenceOperators() {
  return {
      {"ConcatFromSequence", importConcat},
      {"Identity", importIdentity},
      {"Optional", importOptional},
      {"OptionalGetElement", importGetElement},
      {"OptionalHasElement", importHasElement},
      {"SequenceAt", importAt},
      {"SequenceConstruct", importConstruct},
      {"SequenceEmpty", importEmpty},
      {"SequenceErase", importErase},
      {"SequenceInsert", importInsert},
      {"SequenceLength", importLength},
      {"SequenceMap", importMap},
      {"SplitToSequence", importSplit},
  };
}

} // namespace mlir::tw
