// Constant attributes as bytes, and folding one operation at a time.

#include "compiler/Formula/Constants.h"

#include "compiler/Formula/Evaluate.h"
#include "compiler/Formula/Scalar.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace mlir::tw {
namespace {

/// Past these, an operation on constants is left for the device.
constexpr int64_t maxFoldedElements = int64_t(1) << 29;
constexpr int64_t maxFoldedSteps = int64_t(1) << 30;
constexpr int64_t maxFoldedReduction = int64_t(1) << 20;

constexpr int64_t largeElements = int64_t(1) << 16;

bool isAffordable(const Formula &formula) {
  int64_t elements = ShapedType::getNumElements(formula.parallelExtents());
  int64_t steps = ShapedType::getNumElements(
      ArrayRef(formula.extents).drop_front(formula.parallelLoops));
  return elements <= maxFoldedElements && steps <= maxFoldedReduction &&
         elements * steps <= maxFoldedSteps;
}

} // namespace

TypedAttr makeConstant(RankedTensorType type, ArrayRef<char> bytes) {
  return makeConstant(type, HeapAsmResourceBlob::allocateAndCopyWithAlign(
                                bytes, alignof(std::max_align_t)));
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

bool isUniform(Value value) {
  SplatElementsAttr splat;
  return value.getDefiningOp<tensor::EmptyOp>() ||
         matchPattern(value, m_Constant(&splat));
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

bool ConstantFolder::isConstant(Value tensor) {
  if (auto known = constant.find(tensor); known != constant.end())
    return known->second;
  Operation *op = tensor.getDefiningOp();
  bool answer = op && llvm::all_of(tensorsReadBy(op), [&](Value input) {
                  return isConstant(input);
                });
  return constant[tensor] = answer;
}

FailureOr<ArrayRef<char>> ConstantFolder::bytes(Value tensor) {
  if (auto known = computed.find(tensor); known != computed.end())
    return ArrayRef(known->second);
  auto type = cast<RankedTensorType>(tensor.getType());
  if (type.getNumElements() == 0)
    return ArrayRef<char>();
  if (!isConstant(tensor))
    return failure();
  if (Attribute value; matchPattern(tensor, m_Constant(&value))) {
    std::vector<char> storage;
    FailureOr<ArrayRef<char>> stored = bytesOf(value, storage);
    if (!storage.empty())
      computed[tensor] = std::move(storage);
    return stored;
  }

  SmallVector<Value> inputs = tensorsReadBy(tensor.getDefiningOp());
  FailureOr<Formula> formula = traceFormula(tensor, inputs);
  if (failed(formula) || !canEvaluate(*formula) || !isAffordable(*formula))
    return failure();
  SmallVector<ArrayRef<char>> contents;
  for (Value input : inputs) {
    FailureOr<ArrayRef<char>> known = bytes(input);
    if (failed(known))
      return failure();
    contents.push_back(*known);
  }
  if (type.getNumElements() >= largeElements)
    large.push_back(tensor);
  return ArrayRef(computed[tensor] = evaluate(normalize(*formula), contents));
}

void ConstantFolder::forgetLarge() {
  while (!large.empty())
    computed.erase(large.pop_back_val());
}

} // namespace mlir::tw
