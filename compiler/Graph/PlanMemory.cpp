// Gives each input and each launch's result an offset in one arena. The largest
// tensors go first, each into the lowest gap that is free for all its life.

#include "compiler/Passes.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"
#include "runtime/Package/Variant.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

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
  int64_t offset = 0;

  bool coexists(const Buffer &other) const {
    return birth <= other.death && other.birth <= death;
  }
};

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

/// Sets the offsets, and returns the arena's size.
int64_t place(MutableArrayRef<Buffer> buffers) {
  std::ranges::stable_sort(buffers, std::greater(), &Buffer::bytes);
  int64_t size = 0;
  for (auto [count, buffer] : llvm::enumerate(buffers)) {
    SmallVector<const Buffer *> neighbours;
    for (const Buffer &placed : buffers.take_front(count))
      if (placed.coexists(buffer))
        neighbours.push_back(&placed);
    std::ranges::sort(neighbours, {}, &Buffer::offset);
    for (const Buffer *neighbour : neighbours) {
      if (buffer.offset + buffer.bytes <= neighbour->offset)
        break;
      buffer.offset =
          std::max(buffer.offset, neighbour->offset + neighbour->bytes);
    }
    size = std::max(size, buffer.offset + buffer.bytes);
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
