// Gives each input and each launch's result an offset in one arena. The largest
// tensors go first, each into the lowest gap that is free for all its life. The
// parts of a join, and the states of a tensor that is updated in place, count
// as one.

#include "compiler/Passes.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"
#include "runtime/Package/Variant.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/IntervalTree.h"

namespace mlir::tw {

#define GEN_PASS_DEF_PLANMEMORY
#include "compiler/Passes.h.inc"

namespace {

struct Buffer {
  SmallVector<Value> tensors;
  int64_t bytes = 0;
  /// The operations that write it and that read it last, by position.
  int64_t birth = 0;
  int64_t death = 0;
  /// Negative until it is placed.
  int64_t offset = -1;
};

/// In order of birth.
SmallVector<Buffer> findBuffers(Block &body) {
  DenseMap<Operation *, int64_t> positions;
  for (auto [position, op] : llvm::enumerate(body))
    positions[&op] = int64_t(position);
  SmallVector<Value> tensors(body.getArguments());
  llvm::EquivalenceClasses<void *> sharing;
  for (Operation &op : body) {
    if (!isa<LaunchOp, JoinOp>(op))
      continue;
    tensors.push_back(op.getResult(0));
    for (OpOperand &use : op.getOpOperands())
      if (isa<JoinOp>(op) || isUpdated(use))
        sharing.unionSets(use.get().getAsOpaquePointer(),
                          tensors.back().getAsOpaquePointer());
  }

  SmallVector<Buffer> buffers;
  DenseMap<void *, size_t> numbers;
  for (Value tensor : tensors) {
    int64_t birth = positions.lookup(tensor.getDefiningOp());
    auto [number, isNew] = numbers.try_emplace(
        sharing.getOrInsertLeaderValue(tensor.getAsOpaquePointer()),
        buffers.size());
    if (isNew)
      buffers.push_back({.birth = birth});
    Buffer &buffer = buffers[number->second];
    buffer.tensors.push_back(tensor);
    buffer.bytes = std::max<int64_t>(
        buffer.bytes,
        insetOf(tensor).value_or(0) +
            llvm::alignTo(elementsOf(tensor) *
                              storageBytes(getElementTypeOrSelf(tensor)),
                          tilewright::operandAlignment));
    buffer.death = std::max(buffer.death, birth);
    for (Operation *user : tensor.getUsers())
      buffer.death = std::max(buffer.death, positions.lookup(user));
  }
  return buffers;
}

/// Finds the buffers that live at the same time as one, without a look at all.
class Lifetimes {
public:
  explicit Lifetimes(ArrayRef<Buffer> buffers)
      : buffers(buffers), tree(allocator) {
    for (const Buffer &buffer : buffers)
      tree.insert(buffer.birth, buffer.death, &buffer);
    tree.create();
  }

  /// Those that are placed, and live at the birth of `buffer` or are born in
  /// its life.
  SmallVector<const Buffer *> neighbours(const Buffer &buffer) const {
    SmallVector<const Buffer *> found;
    for (const auto *life : tree.getContaining(buffer.birth))
      found.push_back(life->value());
    for (const Buffer *later = std::ranges::upper_bound(buffers, buffer.birth,
                                                        {}, &Buffer::birth);
         later != buffers.end() && later->birth <= buffer.death; ++later)
      found.push_back(later);
    llvm::erase_if(found,
                   [](const Buffer *other) { return other->offset < 0; });
    return found;
  }

private:
  ArrayRef<Buffer> buffers;
  llvm::BumpPtrAllocator allocator;
  llvm::IntervalTree<int64_t, const Buffer *> tree;
};

/// Sets the offsets, and returns the arena's size.
int64_t place(MutableArrayRef<Buffer> buffers) {
  Lifetimes lifetimes(buffers);
  auto largestFirst = llvm::to_vector(llvm::make_pointer_range(buffers));
  std::ranges::stable_sort(largestFirst, std::greater(), &Buffer::bytes);
  int64_t size = 0;
  for (Buffer *buffer : largestFirst) {
    SmallVector<const Buffer *> neighbours = lifetimes.neighbours(*buffer);
    std::ranges::sort(neighbours, {}, &Buffer::offset);
    int64_t offset = 0;
    for (const Buffer *neighbour : neighbours) {
      if (offset + buffer->bytes <= neighbour->offset)
        break;
      offset = std::max(offset, neighbour->offset + neighbour->bytes);
    }
    buffer->offset = offset;
    size = std::max(size, offset + buffer->bytes);
  }
  return size;
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Builder builder(function);
    SmallVector<Buffer> buffers = findBuffers(function.front());
    function->setAttr(arenaBytesAttrName,
                      builder.getI64IntegerAttr(place(buffers)));
    for (const Buffer &buffer : buffers) {
      IntegerAttr offset = builder.getI64IntegerAttr(buffer.offset);
      for (Value tensor : buffer.tensors)
        if (auto input = dyn_cast<BlockArgument>(tensor))
          function.setArgAttr(input.getArgNumber(), offsetAttrName, offset);
        else if (auto launch = tensor.getDefiningOp<LaunchOp>())
          launch.setOffsetAttr(offset);
    }
  }
};

} // namespace
} // namespace mlir::tw
