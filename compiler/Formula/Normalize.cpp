// Brings a formula's loops into their plainest form, so that a 1x1 convolution
// is a matrix product, and a reshape or a channel group leaves no division.

#include "compiler/Formula/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

/// New loops to stand in for the old ones.
struct LoopChange {
  Shape extents;
  /// For each new loop, an old one of the same Reduce, or a parallel one.
  SmallVector<unsigned> origins;
  /// Each old loop in terms of the new.
  Indices values;

  Index append(unsigned origin, const Extent &extent) {
    origins.push_back(origin);
    extents.push_back(extent);
    return Index::variable(extents.size() - 1, extent);
  }
};

Formula changeLoops(const Formula &formula, const LoopChange &change) {
  Formula result = formula.rewritten([&](Formula &, Term &term) {
    term.index = term.index.substitute(change.values);
    for (Bound &bound : term.bounds)
      bound = bound.substitute(change.values);
    SmallVector<unsigned, 4> loops;
    for (auto [loop, origin] : llvm::enumerate(change.origins))
      if (llvm::is_contained(term.loops, origin))
        loops.push_back(loop);
    term.loops = loops;
  });
  result.extents = change.extents;
  result.parallelLoops = llvm::count_if(change.origins, [&](unsigned origin) {
    return origin < formula.parallelLoops;
  });
  return result;
}

SmallVector<const Index *> indicesOf(const Formula &formula) {
  SmallVector<const Index *> indices;
  for (const Term *term : formula.terms()) {
    indices.push_back(&term->index);
    for (const Bound &bound : term->bounds)
      indices.push_back(&bound.index);
  }
  return indices;
}

/// Splits one loop whose inner part a division would then not see.
std::optional<LoopChange> findSplit(const Formula &formula) {
  unsigned split = 0;
  Extent inner;
  for (const Index *index : indicesOf(formula))
    index->walk([&](const Atom &division) {
      if (!division.dividend)
        return;
      for (const auto &[atom, scale] : division.dividend->summands()) {
        if (inner != 0 || atom.dividend)
          continue;
        Extent period = division.size.exactDiv(scale).value_or(1);
        Extent outer = atom.size.exactDiv(period).value_or(1);
        if (period != 1 && outer != 1 && period.isPlain() && outer.isPlain()) {
          split = atom.variable;
          inner = period;
        }
      }
    });
  if (inner == 0)
    return std::nullopt;
  LoopChange change;
  for (auto [loop, extent] : llvm::enumerate(formula.extents)) {
    if (loop != split) {
      change.values.push_back(change.append(loop, extent));
      continue;
    }
    Index outer = change.append(loop, *extent.exactDiv(inner));
    change.values.push_back(outer * inner + change.append(loop, inner));
  }
  return change;
}

/// A Reduce's loops, from the longest stride in its largest variable input to
/// the shortest.
SmallVector<unsigned> inMemoryOrder(const Formula &formula,
                                    const Term &reduce) {
  auto loops = llvm::to_vector_of<unsigned>(reduce.loops);
  auto reads = termsUnder(reduce.operands[1], Term::Kind::Read);
  if (reads.empty())
    return loops;
  const Term *lead = std::ranges::max(reads, {}, [&](const Term *read) {
    const FormulaInput &input = formula.inputs[read->input];
    return std::pair(!input.isConstant, input.elements.typical());
  });
  std::ranges::stable_sort(loops, std::greater(), [&](unsigned loop) {
    return std::abs(lead->index.typicalStride(loop));
  });
  return loops;
}

/// Drops the loops of extent one, and numbers the reduction loops by use.
LoopChange compact(const Formula &formula) {
  auto order = llvm::to_vector(llvm::seq(formula.parallelLoops));
  SmallVector<const Term *> owners = loopOwnersUnder(formula.result);
  // The loops of a sum within a sum come after that one's.
  if (!findAttention(formula))
    std::ranges::stable_partition(owners, [&](const Term *reduce) {
      return reduce->freeLoops.empty() ||
             reduce->freeLoops.back() < formula.parallelLoops;
    });
  for (const Term *reduce : owners)
    llvm::append_range(order, inMemoryOrder(formula, *reduce));
  LoopChange change{.values = Indices(formula.loopCount())};
  for (unsigned loop : order)
    if (formula.extents[loop] != 1)
      change.values[loop] = change.append(loop, formula.extents[loop]);
  return change;
}

/// Whether everything steps through `outer` and the next loop as through one.
bool canMerge(const Formula &formula, unsigned outer) {
  unsigned inner = outer + 1;
  if (inner == formula.parallelLoops)
    return false;
  for (const Term *reduce : loopOwnersUnder(formula.result))
    if (llvm::is_contained(reduce->loops, outer) !=
        llvm::is_contained(reduce->loops, inner))
      return false;
  return llvm::all_of(indicesOf(formula), [&](const Index *index) {
    std::optional<Extent> stride = index->stride(inner);
    return stride && index->stride(outer) == *stride * formula.extents[inner];
  });
}

std::optional<LoopChange> findMerge(const Formula &formula) {
  for (unsigned outer = 0; outer + 1 < formula.loopCount(); ++outer) {
    if (!canMerge(formula, outer))
      continue;
    LoopChange change;
    for (auto [loop, extent] : llvm::enumerate(formula.extents)) {
      Extent factor = loop == outer + 1 ? formula.extents[outer] : 1;
      change.values.push_back(
          loop == outer ? Index() : change.append(loop, extent * factor));
    }
    return change;
  }
  return std::nullopt;
}

bool isPaddedWith(const Term *term, TypedAttr padding) {
  return term->kind == Term::Kind::Guard &&
         term->operands[1]->kind == Term::Kind::Constant &&
         term->operands[1]->constant == padding;
}

/// Moves the bounds of padding that cannot change a reduction onto the Reduce.
/// Zero times a weight counts as such; times other data it may be a NaN.
void skipPadding(Formula &formula, Term &reduce) {
  auto unwrap = [&](const Term *&term) {
    for (; isPaddedWith(term, reduce.constant); term = term->operands[0])
      llvm::append_range(reduce.bounds, term->bounds);
  };
  unwrap(reduce.operands[1]);
  if (!isContraction(reduce))
    return;
  Term product = *reduce.operands[1];
  for (unsigned side : {0, 1})
    if (weightRead(formula, product.operands[1 - side]))
      unwrap(product.operands[side]);
  reduce.operands[1] = formula.add(product);
}

} // namespace

Formula normalize(const Formula &formula) {
  Formula result = formula.rewritten([](Formula &owner, Term &term) {
    if (term.kind == Term::Kind::Reduce)
      skipPadding(owner, term);
  });
  while (std::optional<LoopChange> split = findSplit(result))
    result = changeLoops(result, *split);
  result = changeLoops(result, compact(result));
  while (std::optional<LoopChange> merge = findMerge(result))
    result = changeLoops(result, *merge);
  return result;
}

} // namespace mlir::tw
