// Building and querying the terms of a formula.

#include "compiler/Formula/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

SmallVector<unsigned, 8> findFreeLoops(const Term &term) {
  SmallVector<unsigned, 8> loops;
  auto note = [&](const Atom &atom) {
    if (atom.kind == Atom::Kind::Variable)
      loops.push_back(atom.variable);
  };
  term.index.walk(note);
  for (const Bound &bound : term.bounds)
    bound.index.walk(note);
  for (const Term *operand : term.operands)
    llvm::append_range(loops, operand->freeLoops);
  llvm::erase_if(loops, [&](unsigned loop) {
    return llvm::is_contained(term.loops, loop);
  });
  llvm::sort(loops);
  loops.erase(llvm::unique(loops), loops.end());
  return loops;
}

void collect(const Term *term, llvm::SmallSetVector<const Term *, 32> &terms) {
  if (terms.contains(term))
    return;
  for (const Term *operand : term->operands)
    collect(operand, terms);
  terms.insert(term);
}

} // namespace

std::optional<bool> Bound::decide() const {
  Interval range = index.range();
  if (Extent(0).atMost(range.low) && range.high.atMost(limit - 1))
    return true;
  if (range.high.atMost(-1) || limit.atMost(range.low))
    return false;
  return std::nullopt;
}

const Term *Formula::add(Term term) {
  term.freeLoops = findFreeLoops(term);
  return &storage.emplace_back(std::move(term));
}

Formula Formula::rewritten(function_ref<void(Formula &, Term &)> edit) const {
  Formula copy;
  copy.inputs = inputs;
  copy.extents = extents;
  copy.typical = typical;
  copy.parallelLoops = parallelLoops;
  DenseMap<const Term *, const Term *> copies;
  for (const Term *original : terms()) {
    Term term = *original;
    for (const Term *&operand : term.operands)
      operand = copies.at(operand);
    edit(copy, term);
    copies[original] = copy.add(std::move(term));
  }
  copy.result = copies.at(result);
  copy.destination = copies.lookup(destination);
  return copy;
}

SmallVector<const Term *> Formula::terms() const {
  llvm::SmallSetVector<const Term *, 32> all;
  collect(result, all);
  if (destination)
    collect(destination, all);
  return llvm::to_vector(all);
}

Indices Formula::loops() const {
  Indices variables;
  for (unsigned number = 0; number < loopCount(); ++number)
    variables.push_back(loop(number));
  return variables;
}

Index Formula::pointIndex() const {
  return linearize(ArrayRef<Index>(loops()).take_front(parallelLoops),
                   parallelExtents());
}

Extent Formula::points(ArrayRef<unsigned> loops) const {
  Extent count = 1;
  for (unsigned number : loops)
    count *= extents[number];
  return count;
}

int64_t Formula::pointCount(ArrayRef<unsigned> loops) const {
  int64_t count = 1;
  for (unsigned number : loops)
    count *= size(number);
  return count;
}

int64_t Formula::flops() const {
  int64_t total = 0;
  for (const Term *term : termsUnder(result)) {
    int64_t each = term->kind == Term::Kind::Attend ? 2
                   : isa_and_present<DotOp>(term->op)
                       ? 8
                       : term->op && term->type.isFloat();
    total += each * pointCount(term->freeLoops) * pointCount(term->loops);
  }
  return total;
}

SmallVector<const Term *> termsUnder(const Term *root) {
  llvm::SmallSetVector<const Term *, 32> terms;
  collect(root, terms);
  return llvm::to_vector(terms);
}

SmallVector<const Term *> termsUnder(const Term *root, Term::Kind kind) {
  SmallVector<const Term *> terms = termsUnder(root);
  llvm::erase_if(terms, [&](const Term *term) { return term->kind != kind; });
  return terms;
}

SmallVector<const Term *> loopOwnersUnder(const Term *root) {
  return llvm::filter_to_vector<6>(termsUnder(root), [](const Term *term) {
    return term->kind == Term::Kind::Reduce || term->kind == Term::Kind::Attend;
  });
}

const Term *findAttention(const Formula &formula) {
  auto found = termsUnder(formula.result, Term::Kind::Attend);
  return found.empty() ? nullptr : found.front();
}

SmallVector<unsigned> columnLoops(const Term &attend) {
  return llvm::filter_to_vector<12>(attend.freeLoops, [&](unsigned loop) {
    return !attend.operands[0]->dependsOn(loop);
  });
}

const Term *weightRead(const Formula &formula, const Term *term) {
  if (isa_and_present<arith::ExtFOp>(term->op))
    term = term->operands[0];
  return term->kind == Term::Kind::Read &&
                 formula.inputs[term->input].isConstant
             ? term
             : nullptr;
}

int64_t firstStep(const Formula &formula, const Term *read, unsigned loop) {
  Indices point(formula.loopCount());
  auto position = [&] {
    return read->index.substitute(point).constant().typical();
  };
  int64_t origin = position();
  point[loop] = 1;
  return std::abs(position() - origin);
}

bool guardsLoops(const Term *root) {
  return llvm::any_of(
      termsUnder(root, Term::Kind::Guard),
      [](const Term *guard) { return !loopOwnersUnder(guard).empty(); });
}

bool isContraction(const Term &reduce) {
  const Term *value = reduce.operands[1];
  return isa<arith::AddFOp, arith::AddIOp>(reduce.op) &&
         value->kind == Term::Kind::Compute &&
         isa<arith::MulFOp, arith::MulIOp, DotOp>(value->op) &&
         value->operands[0] != value->operands[1];
}

bool isMultiplyAdd(const Term &reduce) {
  return isContraction(reduce) && !isa<arith::MulIOp>(reduce.operands[1]->op);
}

std::optional<Product> matchProduct(const Formula &formula,
                                    int64_t vectorLoop) {
  auto owners = loopOwnersUnder(formula.result);
  if (vectorLoop == noLoop || owners.size() != 1)
    return std::nullopt;
  const Term *sum = owners.front();
  if (sum->kind != Term::Kind::Reduce || sum->loops.empty() ||
      !isMultiplyAdd(*sum) || sum->freeLoops.size() != formula.parallelLoops ||
      guardsLoops(formula.result))
    return std::nullopt;
  Product product{sum};
  for (const Term *factor : sum->operands[1]->operands)
    (factor->dependsOn(vectorLoop) ? product.vectors : product.rows) = factor;
  // The factors of a dot product cannot change sides.
  if (!product.vectors || !product.rows ||
      (!sum->type.isFloat() && product.rows != sum->operands[1]->operands[0]))
    return std::nullopt;
  return product;
}

FailureOr<Formula> analyzeKernel(KernelOp kernel) {
  FailureOr<Formula> formula = traceFormula(kernel);
  if (failed(formula))
    return failure();
  return normalize(*formula);
}

StringRef kindName(const Formula &formula) {
  auto reductions = termsUnder(formula.result, Term::Kind::Reduce);
  if (formula.scatters())
    return "scatter";
  if (findAttention(formula))
    return "attend";
  if (reductions.empty())
    return "map";
  return reductions.size() == 1 && isContraction(*reductions[0]) ? "contract"
                                                                 : "reduce";
}

std::string summarize(const Formula &formula) {
  auto spell = [](ArrayRef<Extent> extents) {
    auto parts = llvm::map_range(extents, [](const Extent &extent) {
      return fmt::format("{}{}", extent.isFixed() ? "" : "~", extent.typical());
    });
    return extents.empty() ? "1" : llvm::join(llvm::to_vector(parts), "x");
  };
  std::string text =
      kindName(formula).str() + " " + spell(formula.parallelExtents());
  const char *joint = " over ";
  for (const Term *reduce : loopOwnersUnder(formula.result)) {
    Shape extents;
    for (unsigned loop : reduce->loops)
      extents.push_back(formula.extents[loop]);
    text += std::exchange(joint, " and ") + spell(extents);
  }
  return text;
}

} // namespace mlir::tw
