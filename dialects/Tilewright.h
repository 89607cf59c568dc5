// The tw dialect. Tilewright.td describes its operations and attributes.

#pragma once

#include "dialects/Extent.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/Attributes.h.inc"

#define GET_OP_CLASSES
#include "dialects/Ops.h.inc"

namespace mlir::tw {

/// The names of the dialect's discardable attributes.
constexpr StringLiteral portAttrName =
    TilewrightDialect::PortAttrHelper::getNameStr();
constexpr StringLiteral offsetAttrName =
    TilewrightDialect::OffsetAttrHelper::getNameStr();
constexpr StringLiteral insetAttrName =
    TilewrightDialect::InsetAttrHelper::getNameStr();
constexpr StringLiteral indexRangesAttrName =
    TilewrightDialect::IndexRangesAttrHelper::getNameStr();
constexpr StringLiteral arenaBytesAttrName =
    TilewrightDialect::ArenaBytesAttrHelper::getNameStr();
constexpr StringLiteral dimensionsAttrName =
    TilewrightDialect::DimensionsAttrHelper::getNameStr();
constexpr StringLiteral conditionsAttrName =
    TilewrightDialect::ConditionsAttrHelper::getNameStr();
constexpr StringLiteral lifetimesAttrName =
    TilewrightDialect::LifetimesAttrHelper::getNameStr();
constexpr StringLiteral computedAttrName =
    TilewrightDialect::ComputedAttrHelper::getNameStr();
constexpr StringLiteral slotsAttrName =
    TilewrightDialect::SlotsAttrHelper::getNameStr();
constexpr StringLiteral slotAttrName =
    TilewrightDialect::SlotAttrHelper::getNameStr();
constexpr StringLiteral sizesAttrName =
    TilewrightDialect::SizesAttrHelper::getNameStr();
constexpr StringLiteral countAttrName =
    TilewrightDialect::CountAttrHelper::getNameStr();
constexpr StringLiteral symbolsAttrName =
    TilewrightDialect::SymbolsAttrHelper::getNameStr();
constexpr StringLiteral packingAttrName =
    TilewrightDialect::PackingAttrHelper::getNameStr();
constexpr StringLiteral arrayAttrName =
    TilewrightDialect::ArrayAttrHelper::getNameStr();
constexpr StringLiteral tripsAttrName =
    TilewrightDialect::TripsAttrHelper::getNameStr();
constexpr StringLiteral subgroupSizeAttrName =
    TilewrightDialect::SubgroupSizeAttrHelper::getNameStr();
constexpr StringLiteral exactAttrName =
    TilewrightDialect::ExactAttrHelper::getNameStr();
constexpr StringLiteral storedAttrName =
    TilewrightDialect::StoredAttrHelper::getNameStr();
constexpr StringLiteral inlinedAttrName =
    TilewrightDialect::InlinedAttrHelper::getNameStr();
constexpr StringLiteral lentAttrName =
    TilewrightDialect::LentAttrHelper::getNameStr();
constexpr StringLiteral statesAttrName =
    TilewrightDialect::StatesAttrHelper::getNameStr();
constexpr StringLiteral stepAttrName =
    TilewrightDialect::StepAttrHelper::getNameStr();
constexpr StringLiteral faultsAttrName =
    TilewrightDialect::FaultsAttrHelper::getNameStr();
constexpr StringLiteral faultWordsAttrName =
    TilewrightDialect::FaultWordsAttrHelper::getNameStr();

/// Each extent of `shape` must be plain.
RankedTensorType tensorType(ArrayRef<Extent> shape, Type element);
Shape shapeOf(Type tensor);
inline Shape shapeOf(Value tensor) { return shapeOf(tensor.getType()); }
inline Extent elementsOf(Value tensor) { return productOf(shapeOf(tensor)); }
inline bool isOpen(Value tensor) {
  return !cast<RankedTensorType>(tensor.getType()).hasStaticShape();
}

/// Whether `op` is about a run's course or its memory, and computes nothing.
inline bool isControl(Operation *op) {
  return isa_and_present<StageOp, ReadOp, JumpOp, GivenOp, AliasOp>(op);
}

/// The `tw.inset` of a tensor that is part of a join.
std::optional<int64_t> insetOf(Value tensor);

/// Whether vectors of `width` lanes exist on every target; 1 means a scalar.
constexpr bool isLegalVectorWidth(int64_t width) {
  return width == 1 || width == 2 || width == 4 || width == 8 || width == 16;
}

} // namespace mlir::tw
