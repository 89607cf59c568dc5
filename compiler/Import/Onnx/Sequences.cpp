// Sequences, which are lists of tensors that exist only while compiling.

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
  return {node.graph().integers({}, std::ssize(asSequence(node.item(0))))};
}

Items importAt(const StructureNode &node) {
  const Sequence &sequence = asSequence(node.item(0));
  return {
      sequence[positionIn(sequence, node.input(1), std::ssize(sequence) - 1)]};
}

Items importInsert(const StructureNode &node) {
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
Integers partSizes(const Tensor &split, int64_t extent) {
  if (split && split.rank() > 0) {
    requireLength(split.size());
    return split.integers();
  }
  int64_t size = split ? soleInteger(split) : 1;
  require(size > 0, "expected a positive size for the parts, found {}", size);
  requireLength(llvm::divideCeilSigned(extent, size));
  Integers sizes;
  for (int64_t left = extent; left > 0; left -= size)
    sizes.push_back(std::min(left, size));
  return sizes;
}

Items importSplit(const StructureNode &node) {
  Tensor x = node.input(0);
  Tensor split = node.optionalInput(1);
  int64_t axis = x.axis(node.integer("axis", 0));
  bool squeezes = !split && !node.flag("keepdims", true);
  Sequence parts;
  int64_t start = 0;
  for (int64_t size : partSizes(split, x.dim(axis))) {
    Tensor part = slice(x, axis, start, size);
    parts.push_back(squeezes ? squeeze(part, axis) : part);
    start += size;
  }
  require(start == x.dim(axis), "the parts add up to {}, but the axis has {}",
          start, x.dim(axis));
  return {std::move(parts)};
}

Items importConcat(const StructureNode &node) {
  const Sequence &parts = asSequence(node.item(0));
  require(!parts.empty(), "cannot join an empty sequence");
  int64_t axis = node.integer("axis");
  return {node.flag("new_axis") ? stack(parts, axis)
                                : concat(parts, parts.front().axis(axis))};
}

Items importIdentity(const StructureNode &node) { return {node.item(0)}; }

} // namespace

Tensor stack(const Sequence &parts, int64_t axis) {
  Shape shape = parts.front().shape();
  int64_t rank = std::ssize(shape) + 1;
  require(axis >= -rank && axis < rank,
          "axis {} is out of range for {} dimensions", axis, rank);
  axis = llvm::mod(axis, rank);
  Shape layer = shape;
  layer.insert(layer.begin() + axis, 1);
  Sequence layers;
  for (const Tensor &part : parts) {
    require(part.graph().needEqual(part.shape(), shape),
            "cannot stack {} and {}", spell(shape), spell(part.shape()));
    layers.push_back(reshape(seenAs(part, shape), layer));
  }
  return concat(layers, axis);
}

StructureTable sequenceOperators() {
  return {
      {"ConcatFromSequence", importConcat},
      {"Identity", importIdentity},
      {"SequenceAt", importAt},
      {"SequenceConstruct", importConstruct},
      {"SequenceEmpty", importEmpty},
      {"SequenceErase", importErase},
      {"SequenceInsert", importInsert},
      {"SequenceLength", importLength},
      {"SplitToSequence", importSplit},
  };
}

} // namespace mlir::tw
