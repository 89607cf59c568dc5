// Spells a formula in the project's own notation, one term a line.

#include "compiler/Formula/Key.h"

#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mlir::tw {
namespace {

std::string_view spell(Type type) {
  return type.isIndex() ? "index"
                        : tilewright::elementName(toElementType(type));
}

std::string spell(const Extent &extent) {
  return extent.isFixed() ? extent.text() : "(" + extent.text() + ")";
}

std::string spell(ArrayRef<Extent> extents) {
  return llvm::join(
      llvm::map_to_vector(extents, [](const Extent &x) { return spell(x); }),
      ",");
}

std::string spell(const Index &index) {
  std::string text = spell(index.constant());
  for (const auto &[atom, scale] : index.summands()) {
    text +=
        (scale.atMost(-1) && scale.isFixed() ? "" : "+") + spell(scale) + "*";
    text += atom.dividend
                ? fmt::format("(({}){}{})", spell(*atom.dividend),
                              atom.kind == Atom::Kind::Quotient ? '/' : '%',
                              spell(atom.size))
                : fmt::format("i{}", atom.variable);
  }
  return text;
}

std::string spell(TypedAttr constant) {
  auto real = dyn_cast<FloatAttr>(constant);
  APInt bits = real ? real.getValue().bitcastToAPInt()
                    : cast<IntegerAttr>(constant).getValue();
  return fmt::format("{:#x}", bits.getZExtValue());
}

std::string spell(Operation *op) {
  std::string name = op->getName().stripDialect().str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return name + "." + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return name + "." + stringifyEnum(compare.getPredicate()).str();
  if (auto check = dyn_cast<CheckOp>(op))
    return fmt::format("{}.{}", name, check.getNumber());
  return op->hasAttr(exactAttrName) ? name + ".exact" : name;
}

std::string spellHead(const Term &term) {
  switch (term.kind) {
  case Term::Kind::Constant:
    return spell(term.constant);
  case Term::Kind::Coordinate:
    return "coordinate " + spell(term.index);
  case Term::Kind::Read:
    return fmt::format("in{}[{}]", term.input, spell(term.index));
  case Term::Kind::Compute:
    return spell(term.op);
  case Term::Kind::Guard:
    return "guard";
  case Term::Kind::Attend:
    return fmt::format("attend{} over {}", term.zeroesNaN ? ".safe" : "",
                       fmt::join(term.loops, ","));
  case Term::Kind::Reduce:
    return fmt::format("reduce {} over {}", spell(term.op),
                       fmt::join(term.loops, ","));
  }
  llvm_unreachable("unknown kind of term");
}

} // namespace

std::string canonicalText(const Formula &formula) {
  std::string text = fmt::format(
      "parallel {}\nreduction {}\n", spell(formula.parallelExtents()),
      spell(ArrayRef(formula.extents).drop_front(formula.parallelLoops)));
  if (!formula.typical.empty())
    text += fmt::format("typical {}\n", fmt::join(formula.typical, ","));
  for (const FormulaInput &input : formula.inputs)
    text += fmt::format("{} {} {}\n", input.isConstant ? "constant" : "input",
                        spell(input.elements), spell(input.elementType));
  DenseMap<const Term *, size_t> numbers;
  for (auto [number, term] : llvm::enumerate(formula.terms())) {
    numbers[term] = number;
    text += fmt::format("t{}: {} = {}", number, spell(term->type),
                        spellHead(*term));
    for (const Term *operand : term->operands)
      text += fmt::format(" t{}", numbers.at(operand));
    for (const Lookup &lookup : term->lookups)
      text += fmt::format(" lookup {}*{}", spell(lookup.extent),
                          spell(lookup.stride));
    for (const Bound &bound : term->bounds)
      text +=
          fmt::format(" if 0<={}<{}", spell(bound.index), spell(bound.limit));
    text += '\n';
  }
  if (formula.destination)
    text += fmt::format("t{} replaces t{}\n", numbers.at(formula.result),
                        numbers.at(formula.destination));
  return text;
}

std::string kernelKey(const Formula &formula) {
  return llvm::toHex(
      llvm::SHA256::hash(llvm::arrayRefFromStringRef(canonicalText(formula))),
      /*LowerCase=*/true);
}

} // namespace mlir::tw
