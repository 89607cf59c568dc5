// A tile's vectors are numbered along the way that its factor lies in global
// memory, and dealt out to the work-items in turn.

#include "compiler/Strategies/GroupProduct/LocalTile.h"

namespace mlir::tw {

Factor makeFactor(TermEmitter &terms, const Term *term, const Point &point,
                  const Axis &own, const Axis &steps, ArrayRef<Bound> bounds) {
  bool alongSteps = liesAlongSteps(terms.formula, term, own, steps);
  auto aim = [=, &terms,
              limits = bounds.vec()](const Index &position) -> Factor::Reader {
    Point line = point;
    terms.place(line, own, position);
    return [=, &terms](const Index &step) {
      Point at = line;
      terms.place(at, steps, step);
      return terms.guarded(
          limits, at, laneCount(position + step),
          [&](const Point &inside) { return terms.value(term, inside); },
          [&](const Point &) {
            return terms.code.constant(
                terms.code.builder.getZeroAttr(term->type));
          });
    };
  };
  return {term->type,
          own.extent(),
          steps.extent(),
          alongSteps,
          (alongSteps ? steps : own).run(),
          aim};
}

LocalTile::LocalTile(TermEmitter &terms, const GroupTile &schedule,
                     const Index &item, Value buffer, Factor source,
                     const Index &first, int64_t size, int64_t origin)
    : buffer(buffer), code(terms.code), plan(schedule.plan()),
      factor(std::move(source)), size(size), origin(origin) {
  int64_t line = factor.liesAlongSteps ? plan.steps : size;
  width = std::min(schedule.vectorWidth, line);
  int64_t vectors = size * plan.steps / width;
  // A vector that could cross the end of a run is read a lane at a time.
  int64_t lanesRead = factor.run % width == 0 ? width : 1;
  for (int64_t start = 0; start < vectors; start += schedule.group) {
    Index number = (item + start).mod(vectors);
    Index along = number.mod(line / width) * width;
    Index across = number.floorDiv(line / width);
    Piece &piece =
        pieces.emplace_back(Piece{{item + start, vectors}, along, across});
    if (factor.liesAlongSteps)
      std::swap(piece.own, piece.step);
    for (int64_t lane = 0; lane < width; lane += lanesRead) {
      Index own = first + piece.own +
                  (factor.liesAlongSteps ? Index() : lanes(lanesRead) + lane);
      piece.readers.push_back(factor.aim(code.clamped(own, factor.extent)));
    }
  }
}

Value LocalTile::read(const Piece &piece, const Factor::Reader &reader,
                      const Index &step, int64_t count) {
  auto inside = [&] {
    return Values{code.widen(reader(code.within(step, factor.steps)), count)};
  };
  auto outside = [&] {
    return Values{code.widen(
        code.constant(code.builder.getZeroAttr(factor.type)), count)};
  };
  return code.branch(
      {piece.exists, Bound{step.substitute(laneVariable, 0), factor.steps}},
      inside, outside)[0];
}

Values LocalTile::fetch(const Index &first) {
  return llvm::map_to_vector(pieces, [&](const Piece &piece) {
    Index step = first + piece.step;
    if (piece.readers.size() == 1)
      return read(piece, piece.readers[0],
                  step + lanes(factor.liesAlongSteps ? width : 1), width);
    return code.widen(
        code.fromLanes(width,
                       [&](int64_t lane) {
                         return read(piece, piece.readers[lane],
                                     step + (factor.liesAlongSteps ? lane : 0),
                                     1);
                       }),
        width);
  });
}

void LocalTile::store(ArrayRef<Value> share, const Index &copy) {
  for (auto [piece, value] : llvm::zip_equal(pieces, share)) {
    Index place = factor.liesAlongSteps
                      ? position(piece.own, piece.step + lanes(width), copy)
                      : position(piece.own + lanes(width), piece.step, copy);
    code.when(piece.exists, [&] { code.store(buffer, place, value); });
  }
}

Index LocalTile::position(const Index &own, const Index &step,
                          const Index &copy) const {
  return copy * plan.elements(size) + origin +
         (hasStepsInLine() ? own * lineStride() + step
                           : step * lineStride() + own);
}

} // namespace mlir::tw
