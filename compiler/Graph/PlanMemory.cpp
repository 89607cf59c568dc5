// Finds how long each input and each launch's result must be kept. With fixed
// shapes they then get offsets in one arena; with open ones, the runtime does
// that. The parts of a join, and the states of a tensor that is updated in
// place, count as one. Those that outlast a stage get slots instead.

#include "compiler/Passes.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Graph/Slots.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"
#include "runtime/Package/ArenaPlan.h"
#include "runtime/Package/Variant.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::tw {

#define GEN_PASS_DEF_PLANMEMORY
#include "compiler/Passes.h.inc"

namespace {

/// In order of birth.
SmallVector<Buffer> findBuffers(Block &body) {
  DenseMap<Operation *, int64_t> positions;
  int64_t launches = 0;
  for (Operation &op : body)
    positions[&op] = isa<LaunchOp>(op) ? launches++ : launches;
  SmallVector<Value> tensors(body.getArguments());
  llvm::EquivalenceClasses<void *> sharing;
  for (Operation &op : body) {
    if (!isa<LaunchOp, JoinOp, AliasOp, StageOp, GivenOp>(op))
      continue;
    llvm::append_range(tensors, op.getResults());
    for (OpOperand &use : op.getOpOperands())
      if (isa<JoinOp, AliasOp>(op) || isUpdated(use))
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
    buffer.bytes = Extent::max(
        buffer.bytes,
        elementsOf(tensor) * storageBytes(getElementTypeOrSelf(tensor)) +
            insetOf(tensor).value_or(0));
    buffer.death = std::max(buffer.death, birth);
    for (Operation *user : tensor.getUsers())
      buffer.death = std::max(buffer.death, positions.lookup(user));
  }
  return buffers;
}

DenseSet<Value> findLentTensors(func::FuncOp function) {
  DenseSet<Value> lent;
  for (BlockArgument input : function.getArguments())
    if (function.getArgAttr(input.getArgNumber(), lentAttrName))
      lent.insert(input);
  for (OpOperand &output : function.front().getTerminator()->getOpOperands())
    if (function.getResultAttr(output.getOperandNumber(), lentAttrName))
      lent.insert(output.get());
  return lent;
}

/// Both return where each buffer is, as `tw.offset` gives that. Ports that are
/// lent lie past the rest, in pages that a CPU then never touches.
SmallVector<int64_t> placeInArena(func::FuncOp function,
                                  ArrayRef<Buffer> buffers) {
  DenseSet<Value> lent = findLentTensors(function);
  SmallVector<int64_t> offsets(buffers.size());
  uint64_t end = 0;
  for (bool isLent : {false, true}) {
    std::vector<tilewright::Tenant> tenants;
    SmallVector<size_t> numbers;
    for (auto [number, buffer] : llvm::enumerate(buffers))
      if (lent.contains(buffer.tensors.back()) == isLent) {
        numbers.push_back(number);
        tenants.push_back(
            {llvm::alignTo(buffer.bytes.fixed(), tilewright::operandAlignment),
             buffer.birth, buffer.death});
      }
    uint64_t start = std::exchange(end, end + tilewright::planArena(tenants));
    for (auto [number, tenant] : llvm::zip_equal(numbers, tenants))
      offsets[number] = int64_t(start + tenant.offset);
  }
  function->setAttr(arenaBytesAttrName,
                    Builder(function).getI64IntegerAttr(int64_t(end)));
  return offsets;
}

SmallVector<int64_t> listLifetimes(func::FuncOp function,
                                   ArrayRef<Buffer> buffers) {
  Builder builder(function);
  SmallVector<Attribute> lifetimes;
  // Empty tensors lie in the first, unless they have a slot.
  if (!function->hasAttr(computedAttrName))
    lifetimes.push_back(builder.getAttr<LifetimeAttr>(
        Extent(), 0, llvm::range_size(function.getOps<LaunchOp>())));
  int64_t first = std::ssize(lifetimes);
  for (const Buffer &buffer : buffers)
    lifetimes.push_back(builder.getAttr<LifetimeAttr>(
        buffer.bytes, buffer.birth, buffer.death));
  function->setAttr(lifetimesAttrName, builder.getArrayAttr(lifetimes));
  return llvm::to_vector(llvm::seq<int64_t>(first, std::ssize(lifetimes)));
}

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Builder builder(function);
    SmallVector<Buffer> buffers = findBuffers(function.front());
    if (function->hasAttr(computedAttrName))
      buffers = assignSlots(function, buffers);
    auto place =
        function->hasAttr(dimensionsAttrName) ? listLifetimes : placeInArena;
    for (auto [buffer, where] :
         llvm::zip_equal(buffers, place(function, buffers))) {
      IntegerAttr offset = builder.getI64IntegerAttr(where);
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
