// Follows a function's operations in order. Calls vanish here, and so do
// branches on shapes.

#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Mlir/ScalarOps.h"
#include "compiler/Import/Mlir/ScalarProgram.h"
#include "compiler/Import/Mlir/SourceError.h"
#include "compiler/Import/Mlir/Translate.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
namespace {

constexpr int64_t maxCallDepth = 100;
/// Counted with every call inlined.
constexpr int64_t maxOperations = 1'000'000;

Tensor translateConstant(Graph &graph, arith::ConstantOp op) {
  ElementType type = elementTypeOf(op.getType());
  auto tensor = dyn_cast<RankedTensorType>(op.getType());
  if (!tensor)
    return graph.fill(type, {}, heldScalar(graph, op.getValue()));
  int64_t count = elementCount(tensor.getShape());
  if (count == 0)
    return graph.fill(type, shapeOf(tensor), {});
  auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
  if (dense && dense.isSplat())
    return graph.fill(type, shapeOf(tensor),
                      heldScalar(graph, dense.getSplatValue<Attribute>()));

  // Only booleans are not laid out as the builder wants them.
  std::vector<char> storage;
  FailureOr<ArrayRef<char>> bytes = dense && type != ElementType::Bool
                                        ? dense.getRawData()
                                        : bytesOf(op.getValue(), storage);
  require(succeeded(bytes), "expected dense values, or a resource that the "
                            "file holds; write it without eliding constants");
  size_t expected = count * tilewright::elementBytes(type);
  require(bytes->size() == expected, "expected {} bytes for {}, found {}",
          expected, spell(tensor), bytes->size());
  return graph.constant(
      type, shapeOf(tensor),
      storage.empty() ? UnmanagedAsmResourceBlob::allocateWithAlign(*bytes, 1)
                      : copyToBlob(*bytes));
}

Tensor argmax(const Tensor &x, tosa::ArgMaxOp op) {
  int64_t axis = x.axis(op.getAxis());
  Tensor ranked = x;
  if (op.getNanMode() == tosa::NanPropagationMode::IGNORE)
    ranked = where(notEqual(x, x), -INFINITY, x);
  return convert(squeeze(positionOf(Combiner::Max, ranked, axis), axis),
                 elementTypeOf(op.getType()));
}

/// An operation of arith or math on whole tensors, which do not broadcast.
Tensor translateElementwise(const Scope &scope, Operation *op) {
  Results inputs = scope.all(op->getOperands());
  for (const Tensor &input : inputs)
    require(input.rank() == 0 ||
                scope.graph.needEqual(input.shape(), inputs.back().shape()),
            "expected equal shapes, found {} and {}", spell(input.shape()),
            spell(inputs.back().shape()));
  return elementwise(elementTypeOf(op->getResult(0).getType()), inputs,
                     [&](ImplicitLocOpBuilder &, ValueRange v) {
                       return emitScalar(scope.graph, op, v);
                     });
}

/// A scalar that follows from constants becomes one, for kernels to inline.
Tensor translateScalar(const Scope &scope, Operation *op) {
  Graph &graph = scope.graph;
  Tensor scalar = ScalarProgram(scope, op, op->getResult(0), {}).map({});
  FailureOr<ArrayRef<char>> bytes = graph.folder.bytes(scalar.value());
  if (failed(bytes))
    return scalar;
  TypedAttr value = makeConstant(graph.tensorType(scalar.type(), {}), *bytes);
  return {graph, arith::ConstantOp::create(graph.builder, value),
          scalar.type()};
}

Tensor translateSingle(const Scope &scope, Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return translateConstant(scope.graph, constant);
  if (auto rows = dyn_cast<linalg::SoftmaxOp>(op))
    return softmax(scope[rows.getInput()], int64_t(rows.getDimension()));
  if (auto search = dyn_cast<tosa::ArgMaxOp>(op))
    return argmax(scope[search.getInput()], search);
  if (Tensor result = translateTensorOp(scope, op))
    return result;
  Type type = op->getResult(0).getType();
  if (op->getNumRegions() != 0 || isa<tosa::TosaDialect>(op->getDialect()))
    refuseOperation(op);
  if (!isa<TensorType>(type))
    return translateScalar(scope, op);
  if (op->getNumOperands() == 0 ||
      !(op->hasTrait<OpTrait::Elementwise>() ||
        isa<tensor::BitcastOp, UnrealizedConversionCastOp>(op)))
    refuseOperation(op);
  return translateElementwise(scope, op);
}

void translateAssertion(const Tensor &holds, cf::AssertOp op) {
  if (holds.isConstant())
    return require(holds.integers().front() != 0, "the assertion fails: {}",
                   op.getMsg().str());
  holds.graph().assertions.push_back(
      elementwise(holds.type(), holds,
                  [&](ImplicitLocOpBuilder &b, ValueRange v) {
                    return emitAssertion(b, op, v[0], v[0]);
                  })
          .value());
}

bool holdsAssertion(Operation *op) {
  return op->walk([](cf::AssertOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// The operations of `block` that its terminator needs, or that have an effect.
/// Where a module `asserts` anything, a call or a branch may have one.
SmallVector<Operation *> neededOperations(Block &block, bool asserts) {
  DenseSet<Operation *> needed{block.getTerminator()};
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::reverse(block)) {
    if (!needed.contains(&op) && op.getNumResults() > 0 &&
        !(asserts && isa<func::CallOp, scf::IfOp>(op)))
      continue;
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        needed.insert(operand.getDefiningOp());
    });
    // A TOSA shape is not a tensor, and its user is what cannot be compiled.
    if (&op != block.getTerminator() && !isa<tosa::ConstShapeOp>(op))
      ops.push_back(&op);
  }
  std::ranges::reverse(ops);
  return ops;
}

class Interpreter {
public:
  Interpreter(Graph &graph, Operation *module)
      : graph(graph), asserts(holdsAssertion(module)) {}

  Results call(func::FuncOp function, ArrayRef<Tensor> arguments) {
    require(function.getBody().hasOneBlock(),
            "expected @{} to have a body of one block",
            function.getName().str());
    require(++depth <= maxCallDepth, "calls are nested past the limit of {}",
            maxCallDepth);
    Scope scope(graph);
    for (auto [value, tensor] :
         llvm::zip_equal(function.getArguments(), arguments))
      scope.bind(value, tensor);
    Results results = run(scope, function.front());
    --depth;
    return results;
  }

private:
  Results run(Scope &scope, Block &block) {
    for (Operation *op : neededOperations(block, asserts))
      blaming(op->getLoc(), [&] {
        require(++operations <= maxOperations,
                "the function has more than the limit of {} operations",
                maxOperations);
        for (Type type : op->getResultTypes())
          elementTypeOf(type);
        locate(op);
        Results results = translate(scope, op);
        for (auto [value, tensor] : llvm::zip_equal(op->getResults(), results))
          scope.bind(value, tensor);
      });
    return scope.all(block.getTerminator()->getOperands());
  }

  /// Names what comes of `op`, for profiles.
  void locate(Operation *op) {
    std::string name = op->getName().getStringRef().str();
    if (std::string position = spellPosition(op->getLoc()); !position.empty())
      name += "@" + position;
    graph.builder.setLoc(NameLoc::get(graph.builder.getStringAttr(name)));
  }

  Results translate(Scope &scope, Operation *op) {
    if (isa<linalg::LinalgOp>(op))
      return translateStructured(scope, op);
    if (auto site = dyn_cast<func::CallOp>(op))
      return call(symbols.lookupNearestSymbolFrom<func::FuncOp>(
                      op, site.getCalleeAttr()),
                  scope.all(site.getOperands()));
    if (auto branch = dyn_cast<scf::IfOp>(op);
        branch && op->getNumResults() > 0)
      return run(scope,
                 fixedExtent(scope.known(branch.getCondition()).front()) != 0
                     ? *branch.thenBlock()
                     : *branch.elseBlock());
    if (auto check = dyn_cast<cf::AssertOp>(op)) {
      translateAssertion(scope[check.getArg()], check);
      return {};
    }
    if (op->getNumResults() != 1)
      refuseOperation(op);
    return {translateSingle(scope, op)};
  }

  Graph &graph;
  bool asserts;
  SymbolTableCollection symbols;
  int64_t depth = 0;
  int64_t operations = 0;
};

} // namespace

Results translateFunction(Graph &graph, Operation *op,
                          ArrayRef<Tensor> arguments) {
  return blaming(op->getLoc(), [&] {
    return Interpreter(graph, op->getParentOp())
        .call(cast<func::FuncOp>(op), arguments);
  });
}

} // namespace mlir::tw
