// Derives a packing, and the index that reads through it, from a linear index.

#include "compiler/Kernel/Packing.h"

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

PackedRead pack(const Formula &formula, const Schedule &schedule,
                const Term &read) {
  PackedRead packed;
  auto addLoops = [&](bool parallel) {
    for (unsigned loop : schedule.nested(read.freeLoops))
      if (loop != schedule.vectorLoop &&
          parallel == (loop < formula.parallelLoops))
        packed.addAxis(formula.loop(loop), formula.extents[loop],
                       *read.index.stride(loop));
  };
  Index along = formula.loop(schedule.vectorLoop);
  int64_t size = schedule.tile[schedule.vectorLoop];
  int64_t stride = *read.index.stride(schedule.vectorLoop);
  addLoops(/*parallel=*/true);
  packed.addAxis(
      along.floorDiv(size),
      llvm::divideCeilSigned(formula.extents[schedule.vectorLoop], size),
      stride * size);
  addLoops(/*parallel=*/false);
  packed.addAxis(along.mod(size), size, stride);
  return packed;
}

} // namespace

PackedFormula packConstants(const Formula &formula, const Schedule &schedule) {
  SmallVector<PackingAttr> packings(formula.inputs.size());
  DenseMap<unsigned, PackedRead> reads;
  if (schedule.pack)
    for (const Term *read : packableReads(formula, schedule.vectorLoop))
      reads[read->input] = pack(formula, schedule, *read);
  Formula result = formula.rewritten([&](Formula &owner, Term &term) {
    if (term.kind != Term::Kind::Read || !reads.contains(term.input))
      return;
    const PackedRead &packed = reads.at(term.input);
    packings[term.input] =
        PackingAttr::get(term.type.getContext(), term.index.constant(),
                         packed.extents, packed.strides);
    owner.inputs[term.input].elements =
        ShapedType::getNumElements(packed.extents);
    term.index = linearize(packed.indices, packed.extents);
  });
  return {std::move(result), packings};
}

} // namespace mlir::tw
