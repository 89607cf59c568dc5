// A slot is taken for whole stages, as it may grow at the start of the first.
// Slot 0 is for empty tensors, and the inputs have the next ones to themselves.

#include "compiler/Graph/Slots.h"

#include "compiler/Graph/Loops.h"

namespace mlir::tw {
namespace {

/// The stages in which a buffer is in use, by position.
struct Span {
  const Buffer *buffer;
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = 0;
  bool meetsHost = false;
};

class SlotAssigner {
public:
  explicit SlotAssigner(func::FuncOp function)
      : function(function), builder(function), loops(function.front()) {
    for (Operation &op : function.front()) {
      if (auto stage = dyn_cast<StageOp>(op))
        stages.push_back(stage);
      if (auto jump = dyn_cast<JumpOp>(op))
        jumps[jump.getLabel()].push_back(jump);
      positions[&op] = std::max<int64_t>(std::ssize(stages) - 1, 0);
    }
  }

  SmallVector<Buffer> run(ArrayRef<Buffer> buffers) {
    SmallVector<Buffer> rest;
    SmallVector<Span> spans;
    for (const Buffer &buffer : buffers)
      if (Span span = spanOf(buffer); span.meetsHost || span.first < span.last)
        spans.push_back(span);
      else
        rest.push_back(buffer);
    std::ranges::stable_sort(spans, {}, &Span::first);

    // For each slot, the last stage that has it so far.
    SmallVector<int64_t> takenUntil{std::ssize(stages)};
    SmallVector<SmallVector<Attribute>> claims(stages.size());
    for (const Span &span : spans) {
      Value first = span.buffer->tensors.front();
      int64_t slot =
          llvm::find_if(takenUntil,
                        [&](int64_t last) { return last < span.first; }) -
          takenUntil.begin();
      takenUntil.resize(std::max<size_t>(takenUntil.size(), slot + 1));
      takenUntil[slot] =
          isa<BlockArgument>(first) ? std::ssize(stages) : span.last;
      for (Value tensor : span.buffer->tensors)
        setSlot(tensor, slot);
      if (isa_and_present<LaunchOp, GivenOp>(first.getDefiningOp()))
        claims[span.first].append(
            {builder.getI64IntegerAttr(slot),
             builder.getAttr<ExtentAttr>(span.buffer->bytes)});
    }
    for (auto [stage, own] : llvm::zip_equal(stages, claims))
      if (!own.empty())
        stage.setClaimsAttr(builder.getArrayAttr(own));
    function->setAttr(slotsAttrName,
                      builder.getI64IntegerAttr(std::ssize(takenUntil)));
    return rest;
  }

private:
  Span spanOf(const Buffer &buffer) const {
    Span span{&buffer};
    auto reach = [&](Operation *op) {
      span.first = std::min(span.first, positions.lookup(op));
      span.last = std::max(span.last, positions.lookup(op));
      span.meetsHost |= !isa_and_present<LaunchOp, JoinOp, AliasOp>(op);
    };
    for (Value tensor : buffer.tensors) {
      Operation *producer = tensor.getDefiningOp();
      reach(producer);
      if (auto stage = dyn_cast_if_present<StageOp>(producer))
        llvm::for_each(jumps.lookup(stage.getLabel()), reach);
      for (Operation *user : tensor.getUsers()) {
        reach(user);
        if (Operation *end = loops.endOfOutermost(producer, user))
          reach(end);
      }
    }
    return span;
  }

  void setSlot(Value tensor, int64_t slot) {
    if (auto input = dyn_cast<BlockArgument>(tensor))
      return function.setArgAttr(input.getArgNumber(), slotAttrName,
                                 builder.getDenseI64ArrayAttr(slot));
    Operation *op = tensor.getDefiningOp();
    SmallVector<int64_t> slots(op->getNumResults());
    if (auto known = op->getAttrOfType<DenseI64ArrayAttr>(slotAttrName))
      slots.assign(known.asArrayRef().begin(), known.asArrayRef().end());
    slots[cast<OpResult>(tensor).getResultNumber()] = slot;
    op->setAttr(slotAttrName, builder.getDenseI64ArrayAttr(slots));
  }

  func::FuncOp function;
  Builder builder;
  Loops loops;
  SmallVector<StageOp> stages;
  DenseMap<uint64_t, SmallVector<Operation *>> jumps;
  DenseMap<Operation *, int64_t> positions;
};

} // namespace

SmallVector<Buffer> assignSlots(func::FuncOp function,
                                ArrayRef<Buffer> buffers) {
  return SlotAssigner(function).run(buffers);
}

std::optional<uint32_t> slotOf(Value tensor) {
  if (auto input = dyn_cast<BlockArgument>(tensor))
    return cast<func::FuncOp>(input.getOwner()->getParentOp())
        .getArgAttrOfType<DenseI64ArrayAttr>(input.getArgNumber(),
                                             slotAttrName)[0];
  if (auto slots = tensor.getDefiningOp()->getAttrOfType<DenseI64ArrayAttr>(
          slotAttrName))
    return slots[cast<OpResult>(tensor).getResultNumber()];
  return elementsOf(tensor) == 0 ? std::optional<uint32_t>(0) : std::nullopt;
}

} // namespace mlir::tw
