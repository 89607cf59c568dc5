// Derives a packing, and the index that reads through it, from a linear index.

#include "compiler/Kernel/Packing.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

struct PackedRead {
  SmallVector<int64_t> extents;
  SmallVector<int64_t> strides;
  Indices indices;

  void addAxis(const Index &index, int64_t extent, int64_t stride) {
    indices.push_back(index);
    extents.push_back(extent);
    strides.push_back(stride);
  }
};

PackedRead pack(const Formula &formula, const Nest &nest, int64_t size,
                const Term &read) {
  PackedRead packed;
  auto addLoops = [&](bool parallel) {
    for (unsigned loop : nest.nested(read.freeLoops))
      if (loop != nest.vectorLoop && parallel == (loop < formula.parallelLoops))
        packed.addAxis(formula.loop(loop), formula.size(loop),
                       read.index.stride(loop)->fixed());
  };
  Index along = formula.loop(nest.vectorLoop);
  int64_t stride = read.index.stride(nest.vectorLoop)->fixed();
  addLoops(/*parallel=*/true);
  packed.addAxis(along.floorDiv(size),
                 llvm::divideCeilSigned(formula.size(nest.vectorLoop), size),
                 stride * size);
  addLoops(/*parallel=*/false);
  packed.addAxis(along.mod(size), size, stride);
  return packed;
}

} // namespace

SmallVector<const Term *> packableReads(const Formula &formula,
                                        int64_t vectorLoop) {
  auto reads = termsUnder(formula.result, Term::Kind::Read);
  return llvm::filter_to_vector<6>(reads, [&](const Term *read) {
    const FormulaInput &input = formula.inputs[read->input];
    return input.isConstant && read->lookups.empty() &&
           read->dependsOn(vectorLoop) &&
           read->freeLoops.back() >= formula.parallelLoops &&
           read->index.isFixed() &&
           formula.pointCount(read->freeLoops) <= input.elements.fixed() &&
           read->index.isLinear() &&
           llvm::count_if(reads, [&](const Term *other) {
             return other->input == read->input;
           }) == 1;
  });
}

SmallVector<const Term *> packableWidenings(const Formula &formula,
                                            int64_t vectorLoop) {
  SmallVector<const Term *> widenings;
  for (const Term *read : packableReads(formula, vectorLoop)) {
    if (!read->type.isF16() && !read->type.isBF16())
      continue;
    auto users =
        llvm::filter_to_vector<2>(formula.terms(), [&](const Term *term) {
          return llvm::is_contained(term->operands, read);
        });
    if (users.size() == 1 && weightRead(formula, users[0]) == read &&
        users[0]->type.isF32())
      widenings.push_back(users[0]);
  }
  return widenings;
}

Formula withWideWeights(const Formula &formula, int64_t vectorLoop) {
  SmallVector<unsigned> inputs;
  for (const Term *widening : packableWidenings(formula, vectorLoop))
    inputs.push_back(widening->operands[0]->input);
  return formula.rewritten([&](Formula &owner, Term &term) {
    const Term *read = term.op ? weightRead(owner, &term) : nullptr;
    if (!read || !llvm::is_contained(inputs, read->input))
      return;
    Type wide = owner.inputs[read->input].elementType = term.type;
    term = *read;
    term.type = wide;
  });
}

std::optional<std::string> findVectorFlaw(const Formula &formula,
                                          int64_t vectorLoop, bool packs) {
  if (vectorLoop >= formula.parallelLoops)
    return fmt::format("expected one of the {} parallel loops for vectors, "
                       "found {}",
                       formula.parallelLoops, vectorLoop);
  if (packs && packableReads(formula, vectorLoop).empty())
    return "expected a constant operand to pack along the vector loop";
  return std::nullopt;
}

PackedFormula packConstants(const Formula &formula, const Nest &nest,
                            int64_t panelWidth) {
  SmallVector<PackingAttr> packings(formula.inputs.size());
  DenseMap<unsigned, PackedRead> reads;
  if (panelWidth > 0)
    for (const Term *read : packableReads(formula, nest.vectorLoop))
      reads[read->input] =
          pack(formula, nest,
               std::min(panelWidth, formula.size(nest.vectorLoop)), *read);
  Formula result = formula.rewritten([&](Formula &owner, Term &term) {
    if (term.kind != Term::Kind::Read || !reads.contains(term.input))
      return;
    const PackedRead &packed = reads.at(term.input);
    packings[term.input] =
        PackingAttr::get(term.type.getContext(), term.index.constant().fixed(),
                         packed.extents, packed.strides, {}, {});
    owner.inputs[term.input].elements =
        ShapedType::getNumElements(packed.extents);
    term.index = linearize(packed.indices, Shape(ArrayRef(packed.extents)));
  });
  return {std::move(result), nest, packings};
}

} // namespace mlir::tw
