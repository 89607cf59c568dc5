// An entry names only earlier ones, so one pass forwards evaluates a list, and
// one backwards finds what an entry depends on.

#include "runtime/Package/Extents.h"

#include <algorithm>
#include <set>
#include <utility>

namespace tilewright {
namespace {

using format::Extent;
using format::Operator;

bool isBelow(std::int64_t number, std::size_t limit) {
  return number >= 0 && std::cmp_less(number, limit);
}

std::int64_t combine(Operator op, std::int64_t left, std::int64_t right) {
  if (left == overflowed || right == overflowed)
    return overflowed;
  std::int64_t result = 0;
  switch (op) {
  case Operator::Add:
    return __builtin_add_overflow(left, right, &result) ? overflowed : result;
  case Operator::Multiply:
    return __builtin_mul_overflow(left, right, &result) ? overflowed : result;
  case Operator::Divide:
    return right <= 0 ? 0 : (left / right) - (left % right < 0 ? 1 : 0);
  case Operator::Minimum:
    return std::min(left, right);
  default:
    return std::max(left, right);
  }
}

} // namespace

bool areWellFormed(Extents extents, std::size_t symbols) {
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const Extent &extent = extents[i];
    if (extent.op() == Operator::Constant)
      continue;
    if (extent.op() == Operator::Symbol
            ? !isBelow(extent.left(), symbols)
            : extent.op() > Operator::MAX || !isBelow(extent.left(), i) ||
                  !isBelow(extent.right(), i))
      return false;
  }
  return true;
}

std::vector<std::int64_t> evaluate(Extents extents,
                                   std::span<const std::int64_t> symbols) {
  std::vector<std::int64_t> values(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const Extent &extent = extents[i];
    if (extent.op() == Operator::Constant)
      values[i] = extent.left();
    else if (extent.op() == Operator::Symbol)
      values[i] = symbols[extent.left()];
    else
      values[i] =
          combine(extent.op(), values[extent.left()], values[extent.right()]);
  }
  return values;
}

std::vector<std::size_t> findSymbols(Extents extents,
                                     std::span<const std::uint32_t> roots) {
  std::vector<bool> isUsed(extents.size());
  for (const std::uint32_t root : roots)
    isUsed[root] = true;
  std::set<std::size_t> symbols;
  for (std::size_t i = extents.size(); i-- > 0;) {
    const Extent &extent = extents[i];
    if (!isUsed[i] || extent.op() == Operator::Constant)
      continue;
    if (extent.op() == Operator::Symbol)
      symbols.insert(extent.left());
    else
      isUsed[extent.left()] = isUsed[extent.right()] = true;
  }
  return {symbols.begin(), symbols.end()};
}

} // namespace tilewright
