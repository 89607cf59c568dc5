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

std::int64_t valueOf(const Extent &extent,
                     std::span<const std::int64_t> symbols,
                     std::span<const std::int64_t> values) {
  if (extent.op() == Operator::Constant)
    return extent.left();
  if (extent.op() == Operator::Symbol)
    return symbols[extent.left()];
  return combine(extent.op(), values[extent.left()], values[extent.right()]);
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
  for (std::size_t i = 0; i < extents.size(); ++i)
    values[i] = valueOf(extents[i], symbols, values);
  return values;
}

void reevaluate(Extents extents, std::span<const std::uint32_t> numbers,
                std::span<const std::int64_t> symbols,
                std::span<std::int64_t> values) {
  for (const std::uint32_t number : numbers)
    values[number] = valueOf(extents[number], symbols, values);
}

std::vector<std::uint32_t> findNeeded(Extents extents,
                                      std::span<const std::uint32_t> roots) {
  std::set<std::uint32_t> needed(roots.begin(), roots.end());
  for (auto entry = needed.end(); entry != needed.begin();)
    if (const Extent &extent = extents[*--entry];
        extent.op() > Operator::Symbol)
      needed.insert({static_cast<std::uint32_t>(extent.left()),
                     static_cast<std::uint32_t>(extent.right())});
  return {needed.begin(), needed.end()};
}

std::vector<std::size_t> findSymbols(Extents extents,
                                     std::span<const std::uint32_t> roots) {
  std::set<std::size_t> symbols;
  for (const std::uint32_t number : findNeeded(extents, roots))
    if (extents[number].op() == Operator::Symbol)
      symbols.insert(extents[number].left());
  return {symbols.begin(), symbols.end()};
}

} // namespace tilewright
