// Scratch holds one copy of the output for each part. They are combined in
// order, so that every run gives the same bits.

#include "compiler/Kernel/Outlet.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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

Value inverseOfSum(TermEmitter &terms, const Term &attend, Value sum) {
  CodeBuilder &code = terms.code;
  Value one = code.widen(
      code.constant(code.builder.getFloatAttr(attend.type, 1)), widthOf(sum));
  return code.branch(
      Bound{0, terms.formula.points(attend.loops)},
      [&] { return Values{arith::DivFOp::create(code.builder, one, sum)}; },
      [&] { return Values{one}; })[0];
}

Outlet::Outlet(Launches &launches, const Term &reduce, int64_t split)
    : launches(launches), reduce(reduce), split(split),
      outputs(launches.formula,
              llvm::to_vector(llvm::seq(launches.formula.parallelLoops))),
      target(split == 1
                 ? launches.output()
                 : launches.addScratch(reduce.type, outputs.extent() * split)) {
}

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
                   part * outputs.extent() +
                       terms.formula.pointIndex().substitute(point),
                   value);
}

/// What lies under a condition, or in the array that is written, must wait.
void Outlet::expect(TermEmitter &terms, const Point &point) const {
  if (split > 1)
    return;
  llvm::SmallSetVector<const Term *, 16> reached;
  reached.insert(terms.formula.result);
  reached.insert(reduce.operands[0]);
  for (size_t next = 0; next < reached.size(); ++next)
    if (const Term *term = reached[next]; term->kind == Term::Kind::Compute)
      reached.insert_range(term->operands);
    else if (term->kind == Term::Kind::Read && term->lookups.empty() &&
             term->input != target)
      terms.value(term, point);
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
                reduce.op,
                {sum[0],
                 code.load(code.argument(target),
                           (first + part) * outputs.extent() + position)});
          return sum;
        });
    Point point(terms.formula.loopCount());
    terms.place(point, outputs, position);
    storeWhole(terms, point, total[0]);
  };
  launches.addTasks(launches.output(), outputs.extent().floorDiv(width),
                    combine);
}

} // namespace mlir::tw
