// Scratch holds one copy of the output for each part. They are combined in
// order, so that every run gives the same bits.

#include "compiler/Kernel/Outlet.h"

namespace mlir::tw {
namespace {

constexpr int64_t unrolledParts = 4;

} // namespace

Value withStart(TermEmitter &terms, const Term &reduce, const Point &point,
                Value value) {
  const Term *start = reduce.operands[0];
  if (start->kind == Term::Kind::Constant && start->constant == reduce.constant)
    return value;
  return terms.code.apply(reduce.op, {terms.value(start, point), value});
}

Outlet::Outlet(Launches &launches, const Term &reduce, int64_t split)
    : launches(launches), reduce(reduce), split(split),
      outputs(launches.formula,
              llvm::to_vector(llvm::seq(launches.formula.parallelLoops))),
      target(split == 1
                 ? launches.output()
                 : launches.addScratch(reduce.type, split * outputs.size())) {}

void Outlet::storeWhole(TermEmitter &terms, const Point &point,
                        Value value) const {
  terms.define(&reduce, point, withStart(terms, reduce, point, value));
  terms.storeResult(point);
}

void Outlet::store(TermEmitter &terms, const Point &point, const Index &part,
                   Value value) const {
  if (split == 1)
    return storeWhole(terms, point, value);
  terms.code.store(terms.code.argument(target),
                   part * outputs.size() +
                       terms.formula.pointIndex().substitute(point),
                   value);
}

void Outlet::finish() {
  if (split == 1)
    return;
  int64_t width = outputs.width(launches.nest().vectorWidth);
  auto combine = [&](TermEmitter &terms, const Index &task) {
    CodeBuilder &code = terms.code;
    Index position = task * width + lanes(width);
    Values total = code.inChunks(
        split, unrolledParts,
        {code.widen(code.constant(reduce.constant), width)},
        [&](const Index &first, int64_t count, Values sum) {
          for (int64_t part : llvm::seq(count))
            sum[0] = code.apply(
                reduce.op, {sum[0], code.load(code.argument(target),
                                              (first + part) * outputs.size() +
                                                  position)});
          return sum;
        });
    Point point(terms.formula.loopCount());
    terms.place(point, outputs, position);
    storeWhole(terms, point, total[0]);
  };
  launches.addTasks(launches.output(), outputs.size() / width, combine);
}

} // namespace mlir::tw
