// Replaces each kernel that only copies for a concatenation by a tw.join. The
// parts' own kernels then write their rows straight into the whole, and any
// other kernel reads them there. Their shapes must be fixed.
//
// A kernel is given the memory of a part from the last multiple of 256 bytes
// before its first element. So kernels differ only in the rest of that offset,
// and the layers of a network still share their code.

#include "compiler/Passes.h"

#include "compiler/Formula/Formula.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Formula/Types.h"
#include "compiler/Graph/TensorOps.h"
#include "runtime/Package/Variant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

#define GEN_PASS_DEF_JOININPLACE
#include "compiler/Passes.h.inc"

namespace {

/// Where a tensor lies in a larger one, in elements.
struct Rows {
  int64_t count = 0;
  int64_t start = 0;
  /// From one row to the next.
  int64_t pitch = 0;
};

/// Finds where each input of a kernel lies in its output.
class ConcatMatcher {
public:
  explicit ConcatMatcher(const Formula &formula) : formula(formula) {}

  /// Empty unless the kernel does nothing but copy each input once.
  SmallVector<Rows> match() && {
    const Term *top = unconverted(formula.result);
    if (formula.destination || !isFixed(formula.extents) ||
        top->kind != Term::Kind::Guard ||
        top->bounds[0].index.summands().size() != 1)
      return {};
    axis = top->bounds[0].index.summands()[0].atom.variable;
    parts.resize(formula.inputs.size());
    bool isWhole =
        matchRange(top, 0, formula.size(axis)) &&
        llvm::all_of(parts, [](const Rows &rows) { return rows.count; });
    return isWhole ? parts : SmallVector<Rows>();
  }

private:
  /// A part in f16 is widened, and rounded again unchanged.
  const Term *unconverted(const Term *term) const {
    while (formula.result->type.isF16() &&
           isa_and_present<arith::ExtFOp, arith::TruncFOp>(term->op) &&
           (term->type.isF16() || term->operands[0]->type.isF16()))
      term = term->operands[0];
    return term;
  }

  /// Whether `term` gives whole inputs from `low` to `high` along the axis.
  bool matchRange(const Term *term, int64_t low, int64_t high) {
    term = unconverted(term);
    Indices at = formula.loops();
    at[axis] = at[axis] - low;
    if (term->kind == Term::Kind::Guard) {
      const Bound &bound = term->bounds[0];
      int64_t limit = bound.limit.typical();
      return term->bounds.size() == 1 && bound.index == at[axis] &&
             bound.isFixed() && low + limit < high &&
             matchRange(term->operands[0], low, low + limit) &&
             matchRange(term->operands[1], low + limit, high);
    }
    SmallVector<int64_t> shape = typicalOf(formula.extents);
    shape[axis] = high - low;
    if (term->kind != Term::Kind::Read || !term->lookups.empty() ||
        term->type != formula.result->type || parts[term->input].count != 0 ||
        term->index != linearize(at, Shape(ArrayRef(shape))) ||
        formula.inputs[term->input].elements != llvm::product_of(shape))
      return false;
    int64_t inner = llvm::product_of(ArrayRef(shape).drop_front(axis + 1));
    parts[term->input] = {llvm::product_of(ArrayRef(shape).take_front(axis)),
                          low * inner, formula.size(axis) * inner};
    return true;
  }

  const Formula &formula;
  unsigned axis = 0;
  SmallVector<Rows> parts;
};

/// The dimensions of `tensor` that make `rows` rows, and the others.
std::optional<SmallVector<ReassociationIndices>> groupsOf(Value tensor,
                                                          int64_t rows) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  for (int64_t split : llvm::seq(std::ssize(shape))) {
    if (llvm::product_of(shape.take_front(split)) != rows)
      continue;
    SmallVector<ReassociationIndices> groups;
    if (split > 0)
      groups.push_back(llvm::to_vector<2>(llvm::seq(split)));
    groups.push_back(llvm::to_vector<2>(llvm::seq(split, std::ssize(shape))));
    return groups;
  }
  return std::nullopt;
}

/// How many elements before a part its memory starts.
int64_t leadOf(Value part, const Rows &rows) {
  return rows.start % int64_t(tilewright::insetAlignment /
                              storageBytes(getElementTypeOrSelf(part)));
}

/// A part as its kernels see it: a slice of a matrix, or of a sole row.
struct PartSpan {
  PartSpan(Value part, const Rows &rows)
      : dense(cast<RankedTensorType>(part.getType())),
        groups(*groupsOf(part, rows.count)) {
    Builder b(part.getContext());
    auto size = int64_t(storageBytes(dense.getElementType()));
    int64_t lead = leadOf(part, rows);
    int64_t width = dense.getNumElements() / rows.count;
    auto shaped = [&](int64_t down, int64_t across) {
      return rows.count > 1 ? SmallVector{down, across} : SmallVector{across};
    };
    inset = (rows.start - lead) * size;
    type = dense.clone(
        shaped(rows.count, rows.count > 1 ? rows.pitch : lead + width));
    offsets = getAsIndexOpFoldResult(b.getContext(), shaped(0, lead));
    sizes = getAsIndexOpFoldResult(b.getContext(), shaped(rows.count, width));
    strides = getAsIndexOpFoldResult(b.getContext(), shaped(1, 1));
  }

  void readIn(BlockArgument input) const {
    auto b =
        ImplicitLocOpBuilder::atBlockBegin(input.getLoc(), input.getOwner());
    input.setType(type);
    auto slice =
        tensor::ExtractSliceOp::create(b, input, offsets, sizes, strides);
    input.replaceAllUsesExcept(
        tensor::ExpandShapeOp::create(b, dense, slice, groups), slice);
  }

  void writeIn(KernelOp kernel, LaunchOp launch) const {
    Block &body = kernel.getBody().front();
    ImplicitLocOpBuilder b(kernel.getLoc(), &body.back());
    Value rows = tensor::CollapseShapeOp::create(b, kernel.getOutput(), groups);
    body.back().setOperand(0, tensor::InsertSliceOp::create(
                                  b, rows, body.addArgument(type, b.getLoc()),
                                  offsets, sizes, strides));
    kernel.setInPlace(true);
    b.setInsertionPoint(launch);
    launch.getInputsMutable().append(
        Value(tensor::EmptyOp::create(b, type, ValueRange())));
    launch.setInPlace(true);
  }

  RankedTensorType dense;
  SmallVector<ReassociationIndices> groups;
  RankedTensorType type;
  int64_t inset = 0;
  SmallVector<OpFoldResult> offsets, sizes, strides;
};

class Joiner {
public:
  explicit Joiner(ModuleOp module) : symbols(module) {}

  LogicalResult run(func::FuncOp function) {
    // The outermost concatenation comes last, and decides where the others lie.
    SmallVector<LaunchOp> joined;
    auto launches = llvm::to_vector(function.getOps<LaunchOp>());
    for (LaunchOp launch : llvm::reverse(launches)) {
      FailureOr<Formula> formula = traceFormula(kernelOf(launch));
      if (failed(formula))
        return failure();
      if (place(launch, ConcatMatcher(*formula).match()))
        joined.push_back(launch);
    }
    DenseMap<Value, Value> joins;
    for (LaunchOp launch : joined) {
      OpBuilder builder(launch);
      Value join = JoinOp::create(builder, launch.getLoc(), launch.getType(),
                                  launch.getInputs());
      launch.replaceAllUsesWith(join);
      joins[launch] = join;
    }
    for (LaunchOp launch : joined) {
      symbols.erase(kernelOf(launch));
      launch.erase();
    }
    for (const auto &[part, rows] : homes)
      move(joins.lookup_or(part, part), rows);
    return success();
  }

private:
  KernelOp kernelOf(Operation *launch) {
    return symbols.lookup<KernelOp>(cast<LaunchOp>(launch).getKernel());
  }

  /// Its rows must be a slice of a matrix, and a lookup must read a dense
  /// input.
  bool canMove(Value part, const Rows &rows) {
    auto launch = part.getDefiningOp<LaunchOp>();
    return launch && !launch.getInPlace() && !homes.contains(part) &&
           isOnlyRead(part) && groupsOf(part, rows.count) &&
           (rows.count == 1 ||
            leadOf(part, rows) + elementsOf(part).fixed() / rows.count <=
                rows.pitch) &&
           rows.start % joinGranule == 0 && rows.pitch % joinGranule == 0 &&
           llvm::none_of(part.getUses(), [&](OpOperand &use) {
             return llvm::any_of(kernelOf(use.getOwner())
                                     .getInputs()[use.getOperandNumber()]
                                     .getUsers(),
                                 llvm::IsaPred<tensor::ExtractOp>);
           });
  }

  /// Gives all of a concatenation's parts a home in it, or none.
  bool place(LaunchOp launch, SmallVector<Rows> parts) {
    // Updating the whole, or handing it on, would take away parts that are yet
    // to be read.
    if (parts.empty() || llvm::any_of(launch->getUses(), isUpdated) ||
        llvm::any_of(launch->getUsers(), isControl))
      return false;
    const auto *outer = homes.find(launch);
    for (auto [part, rows] : llvm::zip_equal(launch.getInputs(), parts)) {
      if (outer != homes.end()) {
        if (outer->second.count > 1 && outer->second.count != rows.count)
          return false;
        rows.start += outer->second.start;
        rows.pitch = outer->second.count > 1 ? outer->second.pitch : rows.pitch;
      }
      if (!canMove(part, rows) || llvm::count(launch.getInputs(), part) > 1)
        return false;
    }
    for (auto [part, rows] : llvm::zip_equal(launch.getInputs(), parts))
      homes[part] = rows;
    return true;
  }

  void move(Value part, const Rows &rows) {
    PartSpan span(part, rows);
    Operation *op = part.getDefiningOp();
    op->setAttr(insetAttrName, Builder(op).getI64IntegerAttr(span.inset));
    for (OpOperand &use : part.getUses())
      if (isa<LaunchOp>(use.getOwner()))
        span.readIn(
            kernelOf(use.getOwner()).getInputs()[use.getOperandNumber()]);
    if (auto launch = dyn_cast<LaunchOp>(op))
      span.writeIn(kernelOf(launch), launch);
    part.setType(span.type);
  }

  SymbolTable symbols;
  /// In the outermost join.
  llvm::MapVector<Value, Rows> homes;
};

struct JoinInPlace : impl::JoinInPlaceBase<JoinInPlace> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(Joiner(getOperation()).run(function)))
        signalPassFailure();
  }
};

} // namespace
} // namespace mlir::tw
