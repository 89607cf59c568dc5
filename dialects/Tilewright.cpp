// Registration and verifiers of the tw dialect.

#include "dialects/Tilewright.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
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

FailureOr<Extent> parseExtent(AsmParser &parser) {
  std::string text;
  if (parser.parseString(&text))
    return failure();
  if (std::optional<Extent> extent = Extent::parse(text))
    return *extent;
  return parser.emitError(parser.getNameLoc(), "expected an extent, found ")
         << text;
}

/// Whether `type` is a tensor that states the extent of each open dimension.
bool hasExtents(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.hasStaticShape())
    return bool(tensor);
  auto extents = dyn_cast_if_present<ArrayAttr>(tensor.getEncoding());
  return extents && std::ssize(extents) == tensor.getRank() &&
         llvm::all_of(extents, llvm::IsaPred<ExtentAttr>);
}

bool allPositive(ArrayRef<int64_t> values) {
  return llvm::all_of(values, [](int64_t value) { return value > 0; });
}

/// At the typical sizes, as a kernel and its launch have different symbols.
/// Those of a stage are its own, so there only the fixed sizes can be compared.
FunctionType flatSignature(TypeRange inputs, Type output, bool isStaged) {
  auto flatten = [&](Type type) -> Type {
    if (isStaged && !cast<ShapedType>(type).hasStaticShape())
      return getElementTypeOrSelf(type);
    return hasExtents(type)
               ? tensorType(Extent(productOf(shapeOf(type)).typical()),
                            getElementTypeOrSelf(type))
               : type;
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

RankedTensorType tensorType(ArrayRef<Extent> shape, Type element) {
  SmallVector<int64_t> sizes;
  for (const Extent &extent : shape)
    sizes.push_back(extent.isFixed() ? extent.fixed() : ShapedType::kDynamic);
  if (isFixed(shape))
    return RankedTensorType::get(sizes, element);
  MLIRContext *context = element.getContext();
  SmallVector<Attribute> extents;
  for (const Extent &extent : shape)
    extents.push_back(ExtentAttr::get(context, extent));
  return RankedTensorType::get(sizes, element,
                               ArrayAttr::get(context, extents));
}

Shape shapeOf(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  if (type.hasStaticShape())
    return Shape(type.getShape());
  Shape shape;
  for (Attribute extent : cast<ArrayAttr>(type.getEncoding()))
    shape.push_back(cast<ExtentAttr>(extent).getValue());
  return shape;
}

std::array<Extent, 3> ScatterOp::getGrid() {
  Shape shape = shapeOf(getUpdates());
  return {shape[0], elementsOf(getBase()).floorDiv(shape[0] * shape[2]),
          shape[2]};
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
  for (Value tensor : tensors)
    if (!hasExtents(tensor.getType()))
      return emitOpError("expected tensors of known extents, found ")
             << tensor.getType();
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
  bool isStaged = (*this)->getParentOp()->hasAttr(computedAttrName);
  FunctionType expected = flatSignature(kernel.getBody().getArgumentTypes(),
                                        kernel.getOutput().getType(), isStaged);
  FunctionType found = flatSignature(getOperandTypes(), getType(), isStaged);
  if (expected != found)
    return emitOpError("expected the kernel's type ")
           << expected << ", found " << found;
  if (getInPlace() != kernel.getInPlace())
    return emitOpError("expected to work in place just if its kernel does");
  return success();
}

} // namespace mlir::tw
