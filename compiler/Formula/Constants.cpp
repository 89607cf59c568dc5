// Constant attributes as bytes, and folding one operation at a time.

#include "compiler/Formula/Constants.h"

#include "compiler/Formula/Evaluate.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <deque>

namespace mlir::tw {
namespace {

constexpr int64_t largeElements = int64_t(1) << 16;

/// Work that costs no more than this for each element that it reads or writes
/// is in step with the model's size. Other work is limited, for one operation
/// and in all.
constexpr double costPerElement = 64;
constexpr double maxLavishCost = 0x1p26;
constexpr double maxLavishTotal = 0x1p28;

bool isAffordable(const Formula &formula) {
  int64_t elements = formula.outputSize();
  int64_t steps =
      productOf(ArrayRef(formula.extents).drop_front(formula.parallelLoops))
          .fixed();
  return elements <= maxFoldedElements && steps <= maxFoldedReduction &&
         elements * steps <= maxFoldedSteps;
}

bool usesOpenExtent(Operation *op) {
  auto isOpenValue = [](Value value) {
    auto extent = value.getDefiningOp<ExtentOp>();
    return extent ? !extent.getExtent().getValue().isFixed()
                  : isa<RankedTensorType>(value.getType()) && isOpen(value);
  };
  return op
      ->walk([&](Operation *inner) {
        return llvm::any_of(inner->getOperands(), isOpenValue)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// A tensor that waits for the contents of its inputs.
struct Pending {
  Value tensor;
  SmallVector<Value> inputs;
  Formula formula;
  SmallVector<ArrayRef<char>> contents;
};

} // namespace

AsmResourceBlob copyToBlob(ArrayRef<char> bytes) {
  // MLIR's own copy hands memcpy the null pointer of an empty array.
  AsmResourceBlob blob =
      HeapAsmResourceBlob::allocate(bytes.size(), alignof(std::max_align_t));
  llvm::copy(bytes, blob.getMutableData().begin());
  return blob;
}

TypedAttr makeConstant(RankedTensorType type, ArrayRef<char> bytes) {
  return makeConstant(type, copyToBlob(bytes));
}

TypedAttr makeConstant(RankedTensorType type, AsmResourceBlob blob) {
  ArrayRef<char> bytes = blob.getData();
  if (type.getNumElements() == 1 && type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, bytes[0] != 0);
  if (type.getNumElements() <= 1)
    return DenseElementsAttr::getFromRawBuffer(type, bytes);

  std::string name =
      "w" +
      llvm::utohexstr(llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size())),
                      /*LowerCase=*/true);
  MLIRContext *context = type.getContext();
  auto *twin = DenseResourceElementsHandle::getManagerInterface(context)
                   .getBlobManager()
                   .lookup(name);
  if (twin && twin->getBlob() && twin->getBlob()->getData() == bytes)
    return DenseResourceElementsAttr::get(
        type, DenseResourceElementsHandle(
                  twin, context->getLoadedDialect<BuiltinDialect>()));
  return DenseResourceElementsAttr::get(type, name, std::move(blob));
}

FailureOr<ArrayRef<char>> bytesOf(Attribute constant,
                                  std::vector<char> &storage) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant)) {
    AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    if (!blob)
      return failure();
    return blob->getData();
  }
  auto dense = dyn_cast<DenseElementsAttr>(constant);
  if (!dense)
    return failure();
  ScalarCodec codec(dense.getElementType());
  storage.resize(dense.size() * storageBytes(dense.getElementType()));
  for (auto [position, value] : llvm::enumerate(dense.getValues<Attribute>()))
    codec.store(storage.data(), position, scalarOf(cast<TypedAttr>(value)));
  return ArrayRef(storage);
}

TypedAttr splatValueOf(Value tensor) {
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return splat.getSplatValue<TypedAttr>();
  TypedAttr element;
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    matchPattern(splat.getInput(), m_Constant(&element));
  return element;
}

bool isZeros(Value tensor) {
  auto element = dyn_cast_if_present<FloatAttr>(splatValueOf(tensor));
  return element && element.getValue().isZero();
}

bool isUniform(Value value) {
  return value.getDefiningOp<tensor::EmptyOp>() || splatValueOf(value);
}

SmallVector<Value> tensorsReadBy(Operation *op) {
  llvm::SetVector<Value> tensors;
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (isa<RankedTensorType>(operand.getType()) &&
          (inner != op || !isUniform(operand)))
        tensors.insert(operand);
  });
  return llvm::to_vector(tensors);
}

// Chains may be as long as a model, so neither of the two searches recurses.
bool ConstantFolder::isConstant(Value tensor) {
  SmallVector<Value> path{tensor};
  while (!constant.contains(tensor)) {
    Operation *op = path.back().getDefiningOp();
    SmallVector<Value> inputs = op ? tensorsReadBy(op) : SmallVector<Value>();
    auto *doubtful = llvm::find_if_not(
        inputs, [&](Value input) { return constant.lookup(input); });
    if (doubtful != inputs.end() && !constant.contains(*doubtful))
      path.push_back(*doubtful);
    else
      // Only a kernel can scatter.
      constant[path.pop_back_val()] =
          op && !isa<ScatterOp>(op) && !isControl(op) &&
          doubtful == inputs.end() && !usesOpenExtent(op);
  }
  return constant.lookup(tensor);
}

std::optional<ArrayRef<char>> ConstantFolder::known(Value tensor) {
  if (auto found = computed.find(tensor); found != computed.end())
    return ArrayRef(found->second);
  if (elementsOf(tensor) == 0)
    return ArrayRef<char>();
  Value source = tensor;
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (source != tensor)
    return isUniform(source) ? std::nullopt : known(source);
  Attribute value;
  if (!matchPattern(tensor, m_Constant(&value)))
    return std::nullopt;
  std::vector<char> storage;
  FailureOr<ArrayRef<char>> stored = bytesOf(value, storage);
  if (!storage.empty())
    computed[tensor] = std::move(storage);
  return stored;
}

bool ConstantFolder::isWorthComputing(const Formula &formula) {
  double elements = 64 + formula.outputSize();
  for (const FormulaInput &input : formula.inputs)
    elements += input.elements.fixed();
  double cost = evaluationCost(formula);
  if (cost <= costPerElement * elements)
    return true;
  if (cost > std::min(maxLavishCost, maxLavishTotal - lavished))
    return false;
  lavished += cost;
  return true;
}

FailureOr<ArrayRef<char>> ConstantFolder::bytes(Value tensor, Need need) {
  if (std::optional<ArrayRef<char>> contents = known(tensor))
    return *contents;
  if (!isConstant(tensor))
    return failure();

  // Everything is checked on the way down, and computed on the way up.
  std::deque<Pending> path;
  auto giveUp = [&] {
    for (const Pending &waiting : path)
      uncomputable[waiting.tensor] = need;
    return failure();
  };
  for (Value next = tensor; next;) {
    if (auto found = uncomputable.find(next);
        found != uncomputable.end() && found->second >= need)
      return giveUp();
    SmallVector<Value> inputs = tensorsReadBy(next.getDefiningOp());
    FailureOr<Formula> traced = traceFormula(next, inputs);
    path.push_back(
        {next, inputs, failed(traced) ? Formula() : normalize(*traced)});
    const Formula &formula = path.back().formula;
    if (failed(traced) || !canEvaluate(formula) || !isAffordable(formula) ||
        (need == Need::Optional && !isWorthComputing(formula)))
      return giveUp();
    for (next = {}; !next && !path.empty();) {
      Pending &last = path.back();
      if (last.contents.size() < last.inputs.size()) {
        Value input = last.inputs[last.contents.size()];
        if (std::optional<ArrayRef<char>> contents = known(input))
          last.contents.push_back(*contents);
        else
          next = input;
        continue;
      }
      if (elementsOf(last.tensor).fixed() >= largeElements)
        large.push_back(last.tensor);
      std::optional<std::vector<char>> result =
          evaluate(last.formula, last.contents);
      if (!result)
        return giveUp();
      computed[last.tensor] = std::move(*result);
      path.pop_back();
    }
  }
  return ArrayRef(computed[tensor]);
}

void ConstantFolder::forgetLarge() {
  while (!large.empty())
    computed.erase(large.pop_back_val());
}

} // namespace mlir::tw
