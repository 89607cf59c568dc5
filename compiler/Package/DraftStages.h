// Describes a function's conditions and stages in the package format.

#pragma once

#include "compiler/Package/ExtentList.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tw {

std::unique_ptr<format::DimensionT> describeSymbol(DimensionAttr symbol);

/// `conditions` may be null.
std::vector<std::unique_ptr<format::ConditionT>>
describeConditions(ArrayAttr conditions, ExtentList &extents);

/// `program` must have its lifetimes.
void describeStages(func::FuncOp function, format::ProgramT &program,
                    ExtentList &extents);

} // namespace mlir::tw
