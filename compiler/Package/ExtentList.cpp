// Operands are added one statement at a time, so that the list is the same with
// every C++ compiler.

#include "compiler/Package/ExtentList.h"

namespace mlir::tw {

using enum format::Operator;

uint32_t ExtentList::add(format::Operator op, int64_t left, int64_t right) {
  auto [known, isNew] = numbers.try_emplace({op, left, right}, entries.size());
  if (isNew)
    entries.emplace_back(op, left, right);
  return known->second;
}

uint32_t ExtentList::add(const Extent::Unknown &unknown) {
  using Kind = Extent::Unknown::Kind;
  if (unknown.kind == Kind::Symbol)
    return add(Symbol, unknown.number);
  if (auto known = unknowns.find(&unknown); known != unknowns.end())
    return known->second;
  uint32_t left = add(unknown.left);
  uint32_t right = add(unknown.right);
  uint32_t result = add(unknown.kind == Kind::Minimum   ? Minimum
                        : unknown.kind == Kind::Maximum ? Maximum
                                                        : Divide,
                        left, right);
  if (unknown.kind == Kind::Remainder)
    result = add(Add, left, add(Multiply, result, add(unknown.right * -1)));
  return unknowns[&unknown] = result;
}

uint32_t ExtentList::add(const Extent &extent) {
  std::optional<uint32_t> sum;
  if (extent.constant() != 0 || extent.isFixed())
    sum = add(Constant, extent.constant());
  for (const auto &[factors, scale] : extent.monomials()) {
    uint32_t product = add(*factors.front());
    for (const Extent::Unknown *factor : llvm::drop_begin(factors))
      product = add(Multiply, product, add(*factor));
    if (scale != 1)
      product = add(Multiply, product, add(Constant, scale));
    sum = sum ? add(Add, *sum, product) : product;
  }
  return *sum;
}

} // namespace mlir::tw
