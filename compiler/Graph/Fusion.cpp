// Fusion, from the outputs backwards:
//
// 1. Each use of a tensor says which kernel wants it, and how often that kernel
//    would evaluate each element (a Reach).
// 2. If all uses agree, and the kernel has room, the producer joins it.
// 3. Otherwise the producer starts a kernel of its own. Views never do: they
//    are copied into every kernel that reads through them. So is what costs
//    less to repeat than to store.

#include "compiler/Graph/Fusion.h"

#include "compiler/Formula/Attention.h"
#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Graph/TensorOps.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Vulkan drivers may offer as few as 32 bindings.
constexpr size_t maxKernelInputs = 24;
constexpr size_t maxKernelOperations = 96;
/// Limits chains of operations, views too. A reshape counts for many, as each
/// can nearly double the size of the indices behind it.
constexpr size_t maxKernelDepth = 128;
constexpr size_t reshapeDepth = 14;
/// A window of up to 5x5 reads each element at most this often.
constexpr int64_t maxRereads = 25;

/// How an operation's loops read one of its operands.
enum class Reading : uint8_t {
  /// Each element at its own position in the result.
  Aligned,
  /// Each element once, at another position.
  Rearranged,
  /// No element twice, but not one for each of the result.
  Partial,
  /// Aligned, but for the operand's dimensions of one.
  Broadcast,
  /// Elements many times, or at positions that depend on data.
  Repeated,
};

Reading classify(linalg::GenericOp op, OpOperand &use) {
  AffineMap map = op.getMatchingIndexingMap(&use);
  Shape loops = loopExtents(op);
  Shape shape = shapeOf(use.get());
  bool lined = !isReduction(op) && shape.size() == loops.size() &&
               op.getIndexingMapsArray().back().isIdentity();
  llvm::SmallDenseSet<unsigned> distinguished;
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    lined &= shape[dim] == 1 || index == getAffineDimExpr(dim, op.getContext());
    SmallVector<unsigned> moving;
    bool linear = true;
    index.walk([&](AffineExpr part) {
      if (auto loop = dyn_cast<AffineDimExpr>(part);
          loop && loops[loop.getPosition()] != 1)
        moving.push_back(loop.getPosition());
      linear &= !isa<AffineBinaryOpExpr>(part) ||
                part.getKind() == AffineExprKind::Add ||
                part.getKind() == AffineExprKind::Mul;
    });
    if (linear && moving.size() == 1)
      distinguished.insert(moving.front());
  }
  if (lined)
    return shape == loops ? Reading::Aligned : Reading::Broadcast;
  if (distinguished.size() + llvm::count(loops, 1) != std::ssize(loops))
    return Reading::Repeated;
  return !isReduction(op) &&
                 elementsOf(use.get()) == elementsOf(op.getResult(0))
             ? Reading::Rearranged
             : Reading::Partial;
}

/// Whether splitting loops undoes the reshapes that end in `reshape`, as for
/// 6x4 to 2x12, but not to 4x6.
bool dividesEvenly(Operation *reshape) {
  auto stridesOf = [](Value tensor) {
    Shape strides{1};
    for (const Extent &extent : llvm::reverse(shapeOf(tensor)))
      strides.push_back(strides.back() * extent);
    return strides;
  };
  Shape before = stridesOf(beforeReshapes(reshape->getOperand(0)));
  return llvm::all_of(stridesOf(reshape->getResult(0)), [&](const Extent &a) {
    return llvm::all_of(before, [&](const Extent &b) {
      return a.exactDiv(b) || b.exactDiv(a);
    });
  });
}

Reading classify(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto generic = dyn_cast<linalg::GenericOp>(user))
    return classify(generic, use);
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(user))
    return dividesEvenly(user) ? Reading::Rearranged : Reading::Partial;
  if (isa<tensor::ExtractSliceOp, tensor::PadOp, tensor::ConcatOp>(user) ||
      (isa<ScatterOp>(user) && use.getOperandNumber() == 0))
    return Reading::Partial;
  return Reading::Repeated;
}

/// Whether `use` takes one index along some dimensions, and all of the others.
/// Such a pick stays after a window, or a reshape that merges its dimension.
bool isPick(OpOperand &use) {
  Operation *user = use.getOwner();
  Shape from = shapeOf(use.get());
  Shape to = shapeOf(user->getResult(0));
  return isView(user) && !isa<tensor::PadOp>(user) &&
         from.size() == to.size() &&
         llvm::equal(from, to, [](const Extent &a, const Extent &b) {
           return a == b || b == 1;
         });
}

/// Whether `op` reduces some dimensions of one tensor to a single element each.
bool isRowReduction(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!isReduction(op) || generic.getNumDpsInputs() != 1)
    return false;
  AffineMap map = generic.getIndexingMapsArray().front();
  Shape kept = shapeOf(op->getResult(0));
  if (!map.isProjectedPermutation() || map.getNumResults() != kept.size())
    return false;
  return llvm::all_of(llvm::seq<unsigned>(kept.size()), [&](unsigned dim) {
    unsigned loop = map.getDimPosition(dim);
    return loop == dim || (loop >= kept.size() && kept[dim] == 1);
  });
}

/// Whether `op` makes one number from extents alone, which any kernel can do.
bool isNumber(Operation *op) {
  return isa<linalg::GenericOp>(op) && !isReduction(op) &&
         elementsOf(op->getResult(0)) == 1 && tensorsReadBy(op).empty();
}

/// Whether `op` only compares and chooses.
bool chooses(Operation *op) {
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  return generic && !isReduction(op) && !isView(op) &&
         llvm::all_of(
             generic.getBody()->without_terminator(),
             llvm::IsaPred<arith::ConstantOp, arith::CmpFOp, arith::SelectOp,
                           arith::MaximumFOp, arith::MinimumFOp>);
}

/// The operations that end in `op`, if they only clamp one tensor, as a ReLU
/// does, and that tensor has other uses too. Otherwise none.
SmallVector<Operation *> clampOfShared(Operation *op) {
  constexpr size_t mostOperations = 4;
  SmallVector<Operation *> clamp{op};
  llvm::SetVector<Value> sources;
  for (size_t next = 0; next < clamp.size(); ++next) {
    if (next == mostOperations || !chooses(clamp[next]))
      return {};
    for (Value tensor : tensorsReadBy(clamp[next]))
      if (tensor.hasOneUse() && chooses(tensor.getDefiningOp()))
        clamp.push_back(tensor.getDefiningOp());
      else
        sources.insert(tensor);
  }
  if (sources.size() != 1 ||
      llvm::all_of(sources[0].getUsers(), [&](Operation *user) {
        return llvm::is_contained(clamp, user);
      }))
    return {};
  return clamp;
}

/// Whether only small windows read `tensor`, each within one channel, as in a
/// pool or a depthwise convolution. They wait for memory, not for arithmetic.
bool feedsOnlyWindows(Value tensor) {
  return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isView(user))
      return feedsOnlyWindows(user->getResult(0));
    return isReduction(user) && classify(use) == Reading::Repeated &&
           productOf(loopExtents(cast<linalg::GenericOp>(user))).typical() <=
               maxRereads * std::min(elementsOf(tensor).typical(),
                                     elementsOf(user->getResult(0)).typical());
  });
}

/// What can be learnt of each operation from those before it.
class Ancestry {
public:
  explicit Ancestry(Block &block) {
    for (Operation &op : block.without_terminator())
      visit(&op);
  }

  /// Whether every path from some reduction leads through `op`, element for
  /// element, so that `op` could be computed as that reduction stores.
  bool isEpilogue(Operation *op) const { return epilogues.contains(op); }
  /// Whether `op` is a row reduction, or elementwise arithmetic on one.
  bool isStatistic(Operation *op) const { return statistics.contains(op); }

private:
  void visit(Operation *op) {
    if (isRowReduction(op))
      statistics.insert(op);
    Operation *source = isReduction(op) ? op : nullptr;
    for (OpOperand &use : op->getOpOperands()) {
      Operation *producer = use.get().getDefiningOp();
      Operation *reduction = sources.lookup(producer);
      if (!reduction || classify(use) > Reading::Rearranged)
        continue;
      if (isStatistic(producer) && classify(use) == Reading::Aligned)
        statistics.insert(op);
      bool closes = --openUses[reduction] == 0;
      if (closes)
        epilogues.insert(op);
      if (closes || !source)
        source = reduction;
    }
    if (!source)
      return;
    sources[op] = source;
    openUses[source] += llvm::range_size(op->getUses());
  }

  /// The reduction that each operation follows elementwise.
  DenseMap<Operation *, Operation *> sources;
  /// The uses, not yet visited, of a reduction and of what follows it.
  DenseMap<Operation *, int64_t> openUses;
  DenseSet<Operation *> epilogues;
  DenseSet<Operation *> statistics;
};

/// How the kernel of `root` would evaluate a tensor.
struct Reach {
  Operation *root = nullptr;
  /// Uses in one frame want the same element at each point of the output.
  unsigned frame = 0;
  /// Whether each element of the output evaluates one of its own.
  bool whole = true;
  /// Whether the frame's rows are also rows of the output.
  bool keepsRows = true;
  /// For a tensor that is broadcast: the shape that it is broadcast to.
  std::optional<Shape> spread;
};

struct Kernel {
  size_t operations = 1;
  size_t inputs = 0;
  bool hasReduction = false;
  bool holdsScores = false;
  /// How many follow it. Nothing moves past one, where it might be repeated.
  size_t jumps = 0;
  /// The shape and the frame of its row statistics, if it has any.
  std::optional<std::pair<Shape, unsigned>> statistics;
};

class Fuser {
public:
  explicit Fuser(Block &block) : ancestry(block) {
    for (Operation &op : llvm::reverse(block.without_terminator()))
      if (isa<JumpOp>(op))
        ++jumps;
      else if (!isControl(&op) &&
               isa<RankedTensorType>(op.getResult(0).getType()) &&
               !isa<arith::ConstantOp, tensor::EmptyOp, tensor::SplatOp>(op) &&
               !softmaxes.contains(&op)) {
        visit(&op);
        if (std::optional<AttentionMatch> match = matchAttention(&op))
          takeSoftmax(&op, *match);
      }
  }

  DenseSet<Operation *> roots;

private:
  void visit(Operation *op) {
    std::optional<Reach> reach = agreedReach(op);
    size_t depth = 0;
    for (Operation *user : op->getUsers())
      depth = std::max(depth, depths.lookup(user));
    depth += isa<tensor::ExpandShapeOp>(op) ? reshapeDepth : 1;
    if (depth < maxKernelDepth && !isa<ScatterOp>(op) &&
        !op->hasAttr(storedAttrName) &&
        (isView(op) || isNumber(op) || isWorthRepeating(op)
             ? !mustBeStored(op)
             : reach && join(op, *reach))) {
      reaches[op] = reach;
      depths[op] = depth;
      return;
    }
    roots.insert(op);
    reaches[op] = Reach{op, ++frames};
    kernels[op] = {.inputs = tensorsReadBy(op).size(),
                   .hasReduction = isReduction(op),
                   .jumps = jumps};
  }

  /// Attention evaluates each score once, as if the scores were the output of a
  /// kernel within its own.
  void takeSoftmax(Operation *product, const AttentionMatch &match) {
    Operation *weights = match.softmax.front();
    Reach scores{weights, ++frames};
    for (Operation *op : match.softmax) {
      softmaxes.insert(op);
      reaches[op] = scores;
    }
    Kernel &outer = kernels[reaches[product]->root];
    Kernel inner{
        .inputs = outer.inputs + 1, .holdsScores = true, .jumps = jumps};
    outer.inputs = maxKernelInputs;
    kernels[weights] = inner;
  }

  /// Such a clamp would be a kernel that does little more than copy.
  bool isWorthRepeating(Operation *op) {
    if (SmallVector<Operation *> clamp = clampOfShared(op);
        !clamp.empty() && !ancestry.isEpilogue(op) &&
        feedsOnlyWindows(op->getResult(0)))
      repeated.insert_range(clamp);
    return repeated.contains(op);
  }

  static bool mustBeStored(Operation *op) {
    return llvm::any_of(op->getUsers(), [&](Operation *user) {
      auto scatter = dyn_cast<ScatterOp>(user);
      return isa<tensor::ExtractOp>(user) || isControl(user) ||
             (scatter && scatter.getBase() == op->getResult(0)) ||
             user->hasTrait<OpTrait::IsTerminator>();
    });
  }

  std::optional<Reach> reachOf(OpOperand &use) {
    Operation *user = use.getOwner();
    std::optional<Reach> reach = reaches.lookup(user);
    Reading reading = classify(use);
    if (!reach || reading == Reading::Aligned || softmaxes.contains(user))
      return reach;
    if (reach->spread) {
      // A row's statistic reads that same row again.
      if (!isRowReduction(user) || shapeOf(use.get()) != *reach->spread)
        return std::nullopt;
      return Reach{reach->root, reach->frame, /*whole=*/false,
                   reach->keepsRows};
    }
    if (reading == Reading::Repeated)
      return std::nullopt;
    if (reading == Reading::Broadcast) {
      reach->spread = shapeOf(user->getResult(0));
      return reach;
    }
    bool whole =
        reach->whole && (reading == Reading::Rearranged || isPick(use));
    return Reach{reach->root, ++frames, whole, whole};
  }

  std::optional<Reach> agreedReach(Operation *op) {
    std::optional<Reach> agreed;
    for (OpOperand &use : op->getUses()) {
      std::optional<Reach> reach = reachOf(use);
      if (!reach || (agreed && (agreed->frame != reach->frame ||
                                agreed->spread != reach->spread)))
        return std::nullopt;
      reach->whole &= !agreed || agreed->whole;
      agreed = reach;
    }
    return agreed;
  }

  bool broadcastsStatistic(Operation *op) const {
    return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
      return ancestry.isStatistic(use.get().getDefiningOp()) &&
             classify(use) == Reading::Broadcast;
    });
  }

  bool suits(Operation *op, const Reach &reach, const Kernel &kernel) const {
    if (kernel.holdsScores && (reach.spread || matchAttention(op)))
      return false;
    if (reach.spread) {
      std::pair rows(shapeOf(op->getResult(0)), reach.frame);
      return ancestry.isStatistic(op) && !kernel.hasReduction &&
             reach.keepsRows && kernel.statistics.value_or(rows) == rows &&
             (!isReduction(op) || shapeOf(op->getOperand(0)) == *reach.spread);
    }
    // A normalisation whose statistics could not follow it starts its own
    // kernel.
    if (broadcastsStatistic(op) &&
        (kernel.hasReduction || !reach.keepsRows ||
         (kernel.statistics && kernel.statistics->second != reach.frame)))
      return false;
    if (isReduction(op) || ancestry.isEpilogue(op))
      return reach.whole && !kernel.hasReduction && !kernel.statistics;
    return true;
  }

  bool join(Operation *op, const Reach &reach) {
    Kernel &kernel = kernels[reach.root];
    size_t inputs =
        kernel.inputs + std::max<size_t>(tensorsReadBy(op).size(), 1) - 1;
    if (kernel.jumps != jumps || !suits(op, reach, kernel) ||
        inputs > maxKernelInputs || kernel.operations == maxKernelOperations)
      return false;
    kernel.inputs = inputs;
    ++kernel.operations;
    if (reach.spread)
      kernel.statistics = {shapeOf(op->getResult(0)), reach.frame};
    else
      kernel.hasReduction |= isReduction(op);
    return true;
  }

  Ancestry ancestry;
  DenseMap<Operation *, std::optional<Reach>> reaches;
  DenseMap<Operation *, Kernel> kernels;
  /// The longest way from each operation to a root that it is inlined in.
  DenseMap<Operation *, size_t> depths;
  DenseSet<Operation *> softmaxes;
  DenseSet<Operation *> repeated;
  unsigned frames = 0;
  size_t jumps = 0;
};

} // namespace

DenseSet<Operation *> findKernelRoots(Block &block) {
  return Fuser(block).roots;
}

} // namespace mlir::tw
