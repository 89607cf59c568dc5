// Conditions in the forms that proofs and runs take.

#include "compiler/Import/Builder/Condition.h"

#include "dialects/Tilewright.h"

namespace mlir::tw {
namespace {

Extent isNotOne(const Extent &x) {
  return Extent::min(Extent::max(x - 1, 0) + Extent::max(1 - x, 0), 1);
}

} // namespace

std::pair<Extent, Extent> Condition::sides() const {
  if (kind != Kind::Broadcast)
    return {left, right};
  return {left, left + (right - left) * isNotOne(left) * isNotOne(right)};
}

void Condition::assumeIn(Facts &facts) const {
  if (kind == Kind::Equal)
    facts.assumeEqual(left, right);
  else if (kind == Kind::AtMost)
    facts.assumeAtMost(left, right);
}

bool Condition::operator==(const Condition &other) const {
  return kind == other.kind &&
         ((left == other.left && right == other.right) ||
          (kind != Kind::AtMost && left == other.right && right == other.left));
}

ArrayAttr asAttribute(ArrayRef<Condition> conditions, Builder builder) {
  SmallVector<Attribute> checks;
  for (const Condition &condition : conditions) {
    auto [left, right] = condition.sides();
    checks.push_back(builder.getAttr<ConditionAttr>(
        left, right, condition.kind != Condition::Kind::AtMost, condition.node,
        builder.getStringAttr(condition.complaint)));
  }
  return builder.getArrayAttr(checks);
}

} // namespace mlir::tw
