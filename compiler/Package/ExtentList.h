// Extents in the form that the runtime evaluates.

#pragma once

#include "compiler/Formula/Types.h"

#include <map>

namespace mlir::tw {

/// Appends to a list of the package format. Equal extents get one number.
class ExtentList {
public:
  explicit ExtentList(std::vector<format::Extent> &entries)
      : entries(entries) {}

  uint32_t add(const Extent &extent);
  /// The number of an open one, and -1 for a fixed one.
  int32_t addIfOpen(const Extent &extent) {
    return extent.isFixed() ? -1 : int32_t(add(extent));
  }

private:
  uint32_t add(const Extent::Unknown &unknown);
  uint32_t add(format::Operator op, int64_t left, int64_t right = 0);

  std::vector<format::Extent> &entries;
  std::map<std::tuple<format::Operator, int64_t, int64_t>, uint32_t> numbers;
  DenseMap<const Extent::Unknown *, uint32_t> unknowns;
};

} // namespace mlir::tw
