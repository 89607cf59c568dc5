// Gives each input and each launch's result an offset in one arena. The largest
// tensors go first, each into the lowest gap that is free for all its life.

#include "compiler/Passes.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"
#include "runtime/Package/Variant.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/IntervalTree.h"

namespace mlir::tw {

#define GEN_PASS_DEF_PLANMEMORY
#include "compiler/Passes.h.inc"

namespace {

struct Buffer {
  Value tensor;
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
  llvm::append_range(tensors, body.getOps<LaunchOp>());

  SmallVector<Buffer> buffers;
  for (Value tensor : tensors) {
    Buffer &buffer = buffers.emplace_back(Buffer{tensor});
    buffer.bytes = llvm::alignTo(elementsOf(tensor) *
                                     storageBytes(getElementTypeOrSelf(tensor)),
                                 tilewright::operandAlignment);
    buffer.birth = buffer.death = positions.lookup(tensor.getDefiningOp());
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
      if (auto input = dyn_cast<BlockArgument>(buffer.tensor))
        function.setArgAttr(input.getArgNumber(), offsetAttrName, offset);
      else
        buffer.tensor.getDefiningOp<LaunchOp>().setOffsetAttr(offset);
    }
  }
};

} // namespace
} // namespace mlir::tw
