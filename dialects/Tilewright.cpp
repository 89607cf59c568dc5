// Registration and verifiers of the tw dialect.

#include "dialects/Tilewright.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
namespace {

FailureOr<SmallVector<int64_t>> parseIntegerList(AsmParser &parser) {
  SmallVector<int64_t> values;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(values.emplace_back());
      }))
    return failure();
  return values;
}

void printIntegerList(AsmPrinter &printer, ArrayRef<int64_t> values) {
  printer << '[';
  llvm::interleaveComma(values, printer);
  printer << ']';
}

bool allPositive(ArrayRef<int64_t> values) {
  return llvm::all_of(values, [](int64_t value) { return value > 0; });
}

FunctionType flatSignature(TypeRange inputs, Type output) {
  auto flatten = [](Type type) -> Type {
    auto tensor = cast<RankedTensorType>(type);
    return tensor.clone(tensor.getNumElements());
  };
  return FunctionType::get(output.getContext(),
                           llvm::map_to_vector(inputs, flatten),
                           flatten(output));
}

} // namespace
} // namespace mlir::tw

#include "dialects/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/Attributes.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/Ops.cpp.inc"

namespace mlir::tw {

void TilewrightDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/Ops.cpp.inc"
      >();
}

std::optional<int64_t> insetOf(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto inset = op ? op->getAttrOfType<IntegerAttr>(insetAttrName) : nullptr;
  return inset ? std::optional(inset.getInt()) : std::nullopt;
}

LogicalResult PackingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  int64_t /*origin*/, ArrayRef<int64_t> extents,
                                  ArrayRef<int64_t> strides,
                                  DenseI64ArrayAttr taps,
                                  DenseF32ArrayAttr mix) {
  if (bool(taps) != bool(mix) ||
      (taps && (taps.empty() || mix.size() % taps.size() != 0)))
    return emitError()
           << "expected a coefficient for each tap in every row of the mix";
  if (extents.size() != strides.size())
    return emitError() << "expected " << extents.size() << " strides, found "
                       << strides.size();
  if (!allPositive(extents))
    return emitError() << "expected positive extents";
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if (!isa<YieldOp>(getBody().front().back()))
    return emitOpError("expected the body to end in tw.yield");
  SmallVector<Value> tensors(getInputs());
  tensors.push_back(getOutput());
  for (Value tensor : tensors) {
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (!type || !type.hasStaticShape())
      return emitOpError("expected tensors of static shape, found ")
             << tensor.getType();
  }
  if (getInPlace() &&
      (getInputs().empty() || !getInputs().back().hasOneUse() ||
       *getInputs().back().user_begin() != getOutput().getDefiningOp()))
    return emitOpError("expected the output to update the last input, which "
                       "nothing else uses");
  for (int64_t input : getConstants())
    if (input < 0 || input >= std::ssize(getInputs()))
      return emitOpError("expected constants among the ")
             << getInputs().size() << " inputs, found " << input;
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  auto kernel =
      symbolTable.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError("expected a tw.kernel named ") << getKernelAttr();
  FunctionType expected = flatSignature(kernel.getBody().getArgumentTypes(),
                                        kernel.getOutput().getType());
  FunctionType found = flatSignature(getOperandTypes(), getType());
  if (expected != found)
    return emitOpError("expected the kernel's type ")
           << expected << ", found " << found;
  if (getInPlace() != kernel.getInPlace())
    return emitOpError("expected to work in place just if its kernel does");
  return success();
}

} // namespace mlir::tw
