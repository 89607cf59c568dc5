// Slices a region backwards from a value, and emits that slice.

#include "compiler/Import/Mlir/ScalarProgram.h"

#include "compiler/Formula/Structured.h"
#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Mlir/ScalarOps.h"
#include "compiler/Import/Mlir/SourceError.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Later stages follow a body by recursion.
constexpr size_t maxBodyOperations = 1000;
/// A kernel has few arguments.
constexpr size_t maxBodyTensors = 24;

/// The tensor operand of these is looked up whole, not element by element.
bool looksUp(Operation *op) {
  return isa<tensor::ExtractOp, tensor::DimOp>(op);
}

ValueRange scalarOperands(Operation *op) {
  return op->getOperands().drop_front(looksUp(op) ? 1 : 0);
}

/// A loop's own number needs no check if the loop is no longer than `extent`.
Value asIndex(Graph &graph, Value integer, const Extent &extent) {
  ImplicitLocOpBuilder &builder = graph.builder;
  auto cast = integer.getDefiningOp<arith::IndexCastOp>();
  auto loop = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  Shape loops = loopExtents(
      llvm::cast<linalg::GenericOp>(builder.getBlock()->getParentOp()));
  if (loop && graph.facts.atMost(loops[loop.getDim()], extent))
    return loop;
  graph.needAtMost(Extent::min(productOf(loops), 1), extent,
                   "it cannot index a dimension of {1}");
  if (std::optional<int64_t> index = getConstantIntValue(integer))
    require(*index >= 0 && *index < maxTensorElements &&
                graph.needAtMost(
                    *index + 1, extent,
                    "it needs a dimension of at least {0}, but has {1}"),
            "index {} is out of range for a dimension of {}", *index, extent);
  else
    integer = emitIndexCheck(builder, integer, extent);
  return arith::IndexCastOp::create(builder, builder.getIndexType(), integer);
}

} // namespace

TypedAttr heldScalar(Graph &graph, Attribute value) {
  ElementType type = elementTypeOf(cast<TypedAttr>(value).getType());
  if (auto real = dyn_cast<FloatAttr>(value))
    return graph.scalarAttr(type, real.getValueAsDouble());
  return IntegerAttr::get(graph.scalarType(type),
                          cast<IntegerAttr>(value).getValue());
}

ScalarProgram::ScalarProgram(const Scope &scope, Operation *owner, Value result,
                             ArrayRef<AffineExpr> loops)
    : scope(scope), result(result), loops(loops) {
  gather(owner);
  require(ops.size() <= maxBodyOperations,
          "the body has {} operations, and the limit is {}", ops.size(),
          maxBodyOperations);
}

void ScalarProgram::gather(Operation *owner) {
  SmallVector<Value> pending{result};
  owner->walk([&](cf::AssertOp assertion) {
    assertions.push_back(assertion);
    pending.push_back(assertion.getArg());
  });
  DenseSet<Operation *> seen;
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!op && value.getParentBlock()->getParentOp() == owner) {
      leaves.insert({value, {}});
    } else if (!op || !owner->isAncestor(op)) {
      leaves.insert({value, {scope[value], {}}});
    } else if (seen.insert(op).second) {
      blaming(op->getLoc(), [&] {
        Operation *source =
            looksUp(op) ? op->getOperand(0).getDefiningOp() : nullptr;
        require(!(source && owner->isAncestor(source)) &&
                    (op == owner || !isa<TensorType>(value.getType())),
                "a body computes scalars; move its tensors in front of it");
      });
      ops.push_back(op);
      llvm::append_range(pending, llvm::reverse(scalarOperands(op)));
    }
  }
  llvm::sort(ops, [](Operation *a, Operation *b) {
    return a != b && a->isBeforeInBlock(b);
  });
}

void ScalarProgram::bind(BlockArgument argument, const Access &access) {
  if (reads(argument))
    leaves[argument] = access;
}

SmallVector<Access> ScalarProgram::inputs() const {
  SmallVector<Access> found;
  for (const auto &[value, access] : leaves)
    if (access.tensor && !splatOf(access.tensor))
      found.push_back(access);
  DenseSet<Value> tables;
  for (Operation *op : ops)
    if (isa<tensor::ExtractOp>(op))
      tables.insert(op->getOperand(0));
  require(found.size() + tables.size() <= maxBodyTensors,
          "the body reads {} tensors, and the limit is {}",
          found.size() + tables.size(), maxBodyTensors);
  return found;
}

Value ScalarProgram::coordinate(unsigned loop) const {
  ImplicitLocOpBuilder &b = scope.graph.builder;
  auto dim = dyn_cast<AffineDimExpr>(loops[loop]);
  if (!dim)
    return arith::ConstantIntOp::create(b, b.getI64Type(), 0);
  return arith::IndexCastOp::create(
      b, b.getI64Type(), linalg::IndexOp::create(b, dim.getPosition()));
}

Value ScalarProgram::emit(Operation *op,
                          const DenseMap<Value, Value> &emitted) const {
  ImplicitLocOpBuilder &b = scope.graph.builder;
  SmallVector<Value> operands = llvm::map_to_vector(
      scalarOperands(op), [&](Value value) { return emitted.at(value); });
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return arith::ConstantOp::create(
        b, heldScalar(scope.graph, constant.getValue()));
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return coordinate(index.getDim());
  if (!looksUp(op))
    return emitScalar(scope.graph, op, operands);

  Tensor table = scope[op->getOperand(0)];
  if (isa<tensor::DimOp>(op)) {
    auto axis = operands.front().getDefiningOp<arith::ConstantIntOp>();
    require(axis != nullptr, "the dimension must be a constant");
    return emitExtent(b, table.extent(axis.value()), b.getI64Type());
  }
  require(!table.isEmpty(), "cannot index the empty shape {}",
          spell(table.shape()));
  if (TypedAttr value = splatOf(table))
    return arith::ConstantOp::create(b, value);
  for (auto [operand, extent] : llvm::zip(operands, table.shape()))
    operand = asIndex(scope.graph, operand, extent);
  return tensor::ExtractOp::create(b, table.value(), operands);
}

Value ScalarProgram::emit(ValueRange elements) const {
  DenseMap<Value, Value> emitted;
  auto next = elements.begin();
  for (const auto &[value, access] : leaves) {
    if (!access.tensor)
      emitted[value] = coordinate(cast<BlockArgument>(value).getArgNumber());
    else if (TypedAttr uniform = splatOf(access.tensor))
      emitted[value] = arith::ConstantOp::create(scope.graph.builder, uniform);
    else
      emitted[value] = *next++;
  }
  for (Operation *op : ops) {
    Value value = blaming(op->getLoc(), [&] { return emit(op, emitted); });
    emitted[op->getResult(0)] = value;
  }
  Value value = emitted.at(result);
  for (Operation *assertion : assertions)
    value = emitAssertion(scope.graph.builder, assertion,
                          emitted.at(assertion->getOperand(0)), value);
  return value;
}

Tensor ScalarProgram::map(ArrayRef<Extent> shape) const {
  ElementType type = elementTypeOf(result.getType());
  if (Tensor copied = ops.empty() && assertions.empty()
                          ? leaves.front().second.tensor
                          : Tensor())
    if (TypedAttr uniform = splatOf(copied))
      return scope.graph.fill(type, shape, uniform);
  return scope.graph.map(
      type, shape, inputs(),
      [&](ImplicitLocOpBuilder &, ValueRange v) { return emit(v); });
}

Tensor ScalarProgram::fold(const Tensor &start, ArrayRef<Extent> window,
                           OperationName combiner) const {
  return scope.graph.fold(start, window, inputs(),
                          [&](ImplicitLocOpBuilder &b, ValueRange v) {
                            Value scalar = emit(v.drop_back());
                            return b
                                .create(b.getLoc(), combiner.getIdentifier(),
                                        {v.back(), scalar}, scalar.getType())
                                ->getResult(0);
                          });
}

} // namespace mlir::tw
