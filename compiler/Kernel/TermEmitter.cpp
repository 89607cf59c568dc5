// Each kind of term but the reduction, as scalar or vector code.

#include "compiler/Kernel/TermEmitter.h"

#include "compiler/Kernel/ReductionEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace mlir::tw {
namespace {

Point atLane(Point point, int64_t lane) {
  for (Index &coordinate : point)
    coordinate = coordinate.substitute(laneVariable, lane);
  return point;
}

Indices coordinatesAlong(ArrayRef<unsigned> loops, const Point &point) {
  return llvm::map_to_vector<4>(loops,
                                [&](unsigned loop) { return point[loop]; });
}

/// Whether `term` divides many values by one square root, as a normalisation
/// does. The reciprocal of a root can neither overflow nor lose digits.
bool dividesBySharedRoot(const Term &term) {
  return isa<arith::DivFOp>(term.op) && term.type.isF32() &&
         !term.op->hasAttr(exactAttrName) &&
         isa_and_present<math::SqrtOp>(term.operands[1]->op) &&
         term.operands[1]->freeLoops.size() < term.freeLoops.size();
}

} // namespace

Indices coordinatesFor(const Term *term, const Point &point) {
  return coordinatesAlong(term->freeLoops, point);
}

Index Stage::position(const Point &point) const {
  Indices key = coordinatesAlong(fixed, point);
  int64_t width = 1;
  for (const Index &coordinate : key)
    width = std::max(width, laneCount(coordinate));
  Index step = linearize(coordinatesAlong(spanned, point), extents);
  size_t which = llvm::find(keys, key) - keys.begin();
  // Lanes lie side by side, whether they belong to the tile or to the span.
  if (int64_t(keys.size()) == lanes)
    return step + productOf(extents) * offsets[which];
  return step * lanes + offsets[which] + tw::lanes(width);
}

Stage TermEmitter::makeStage(const Term *term, ArrayRef<unsigned> spanned,
                             ArrayRef<Point> points) {
  Stage stage{.spanned = SmallVector<unsigned>(spanned)};
  for (unsigned loop : spanned)
    stage.extents.push_back(formula.extents[loop]);
  for (unsigned loop : term->freeLoops)
    if (!llvm::is_contained(spanned, loop))
      stage.fixed.push_back(loop);
  for (const Point &point : points) {
    stage.keys.push_back(coordinatesAlong(stage.fixed, point));
    stage.offsets.push_back(stage.lanes);
    stage.lanes += widthAt(term, point);
  }
  stage.buffer =
      code.allocate(term->type, stage.lanes * formula.points(spanned).fixed());
  return stage;
}

int64_t widthAt(const Term *term, const Point &point) {
  int64_t width = 1;
  for (unsigned loop : term->freeLoops)
    width = std::max(width, laneCount(point[loop]));
  return width;
}

Value TermEmitter::value(const Term *term, const Point &point) {
  return code.terms.findOrMake({term, coordinatesFor(term, point)},
                               [&] { return emit(term, point); });
}

Value TermEmitter::indexValue(const Term *term, const Point &point,
                              int64_t lane) {
  Value number = code.lane(value(term, point), lane);
  return term->type.isIndex()
             ? number
             : arith::IndexCastOp::create(code.builder,
                                          code.builder.getIndexType(), number);
}

void TermEmitter::storeResult(const Point &point) {
  code.store(code.argument(formula.outputArray()),
             formula.outputIndex().substitute(point),
             value(formula.result, point));
}

void TermEmitter::place(Point &point, const Axis &axis, const Index &position) {
  if (axis.loops.empty())
    return;
  int64_t width = laneCount(position);
  Shape shape = axis.extents;
  shape.back() = shape.back().floorDiv(width);
  Indices indices =
      delinearize(position.substitute(laneVariable, 0).floorDiv(width), shape);
  indices.back() = indices.back() * width + lanes(width);
  for (auto [loop, index, extent] :
       llvm::zip_equal(axis.loops, indices, axis.extents))
    point[loop] = code.within(index, extent);
}

Value TermEmitter::emit(const Term *term, const Point &point) {
  if (auto stage = stages.find(term); stage != stages.end()) {
    const auto &[buffer, position] = stage->second;
    return code.load(buffer, position(point));
  }
  auto operand = [&](unsigned position) {
    return [=, this](const Point &at) {
      return value(term->operands[position], at);
    };
  };
  switch (term->kind) {
  case Term::Kind::Constant:
    return code.constant(term->constant);
  case Term::Kind::Coordinate: {
    Index index = term->index.substitute(point);
    return code.fromLanes(laneCount(index), [&](int64_t lane) {
      return code.emit(index.substitute(laneVariable, lane));
    });
  }
  case Term::Kind::Read:
    return read(term, point);
  case Term::Kind::Compute:
    if (dividesBySharedRoot(*term))
      return timesReciprocal(*term, point);
    return code.apply(
        term->op, llvm::map_to_vector(term->operands, [&](const Term *input) {
          return value(input, point);
        }));
  case Term::Kind::Guard:
    return guarded(term->bounds, point, widthAt(term, point), operand(0),
                   operand(1));
  case Term::Kind::Reduce:
    return emitReduction(*this, *term, point).front();
  case Term::Kind::Attend:
    break;
  }
  llvm_unreachable("an attention is staged before it is read");
}

Value TermEmitter::timesReciprocal(const Term &quotient, const Point &point) {
  Value dividend = value(quotient.operands[0], point);
  Value one = code.constant(code.builder.getF32FloatAttr(1));
  Value reciprocal =
      code.apply(quotient.op, {one, value(quotient.operands[1], point)});
  int64_t width = std::max(widthOf(dividend), widthOf(reciprocal));
  dividend = code.widen(dividend, width);
  return arith::MulFOp::create(code.builder, dividend,
                               code.widen(reciprocal, width));
}

Value TermEmitter::read(const Term *term, const Point &point) {
  Index index = term->index.substitute(point);
  int64_t width = 1;
  for (const Term *operand : term->operands)
    width = std::max(width, widthOf(value(operand, point)));
  return code.fromLanes(width, [&](int64_t lane) {
    Index position = width > 1 ? index.substitute(laneVariable, lane) : index;
    for (auto [operand, lookup] :
         llvm::zip_equal(term->operands, term->lookups)) {
      Value raised = arith::MaxSIOp::create(
          code.builder, indexValue(operand, point, lane), code.emit(0));
      Value clamped = arith::MinSIOp::create(code.builder, raised,
                                             code.emit(lookup.extent - 1));
      position = position + code.bind(clamped, lookup.extent) * lookup.stride;
    }
    return code.load(code.argument(term->input), position);
  });
}

SmallVector<Bound> TermEmitter::doubtful(ArrayRef<Bound> bounds) const {
  return SmallVector<Bound>(
      llvm::make_filter_range(bounds, [&](const Bound &bound) {
        return !llvm::is_contained(assumed, bound);
      }));
}

Value TermEmitter::guarded(ArrayRef<Bound> bounds, const Point &point,
                           int64_t width,
                           function_ref<Value(const Point &)> inside,
                           function_ref<Value(const Point &)> outside) {
  SmallVector<Bound> open;
  for (const Bound &bound : doubtful(bounds)) {
    Bound here = bound.substitute(point);
    std::optional<bool> holds = here.decide();
    if (holds == false)
      return outside(point);
    if (!holds.has_value())
      open.push_back(here);
  }
  if (open.empty())
    return inside(point);
  if (llvm::any_of(
          open, [](const Bound &bound) { return laneCount(bound.index) > 1; }))
    return code.fromLanes(width, [&](int64_t lane) {
      return guarded(bounds, atLane(point, lane), 1, inside, outside);
    });
  return code
      .branch(
          code.test(open),
          [&] { return Values{code.widen(inside(point), width)}; },
          [&] { return Values{code.widen(outside(point), width)}; })
      .front();
}

void TermEmitter::hoistReductions(const Term *root, ArrayRef<Point> points,
                                  ArrayRef<unsigned> open) {
  // What a guard or another reduction's bounds protect must stay under them.
  SmallVector<const Term *> pending{root};
  llvm::SmallPtrSet<const Term *, 16> seen;
  while (!pending.empty()) {
    const Term *term = pending.pop_back_val();
    if (term->kind == Term::Kind::Guard || term->kind == Term::Kind::Attend ||
        !seen.insert(term).second)
      continue;
    if (term->kind != Term::Kind::Reduce) {
      llvm::append_range(pending, llvm::reverse(term->operands));
      continue;
    }
    if (llvm::any_of(open,
                     [&](unsigned loop) { return term->dependsOn(loop); }))
      continue;
    SmallVector<Point> missing;
    SmallVector<Indices> keys;
    for (const Point &point : points) {
      Indices key = coordinatesFor(term, point);
      if (llvm::is_contained(keys, key) || code.terms.find({term, key}))
        continue;
      missing.push_back(point);
      keys.push_back(key);
    }
    if (missing.empty())
      continue;
    for (auto [key, result] :
         llvm::zip_equal(keys, emitReduction(*this, *term, missing)))
      code.terms.insert({term, key}, result);
  }
}

} // namespace mlir::tw
