// The extents that schedules are chosen for, where the user names none.

#pragma once

#include "compiler/Formula/Types.h"
#include "compiler/Import/Builder/Condition.h"

namespace mlir::tw {

/// A guess for the dimension `name`, which is `axis` of an input.
int64_t usualExtent(StringRef input, ElementType type,
                    ArrayRef<int64_t> extents, size_t axis, StringRef name);

/// Moves the typical extents to nearby ones at which all `conditions` hold, and
/// says whether any moved. `forms` are what those make each dimension equal to.
/// Where it finds none, the error names the node. With `mayShrink`, guesses
/// that make a tensor very large are halved first.
bool fitTypicalSizes(MutableArrayRef<OpenDimension> dimensions,
                     ArrayRef<Extent> forms, ArrayRef<Condition> conditions,
                     bool mayShrink);

/// The same search for a stage, which may move any symbol. Nothing if it fails.
std::optional<SmallVector<int64_t>> findValues(ArrayRef<OpenDimension> symbols,
                                               ArrayRef<Extent> forms,
                                               ArrayRef<Condition> conditions);

} // namespace mlir::tw
