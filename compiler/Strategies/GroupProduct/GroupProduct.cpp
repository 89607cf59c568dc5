// Sorts a formula's loops into the axes of a matrix product, and lists and
// estimates its tiles.

#include "compiler/Strategies/GroupProduct/GroupProduct.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"

namespace mlir::tw {
namespace {

/// A longer sum must be split, as its rounding error would grow too large.
constexpr int64_t maxSerialSteps = 16384;
constexpr int64_t maxTransposedSteps = 16;
constexpr int64_t shallowestDeepTile = 32;
constexpr int64_t leastGroupOfTeams = 128;

const GroupProduct &tilesOf(const Schedule &schedule) {
  return static_cast<const GroupProduct &>(*schedule);
}

/// Each of `tiles` at each depth, with each team that shares it.
Schedules deepened(const ScheduleSpace &space, const Schedules &tiles,
                   int64_t extent) {
  Schedules all;
  for (const Schedule &tile : tiles)
    for (int64_t steps : powersOfTwo(shallowestDeepTile, maxTileSize, extent))
      for (int64_t team : powersOfTwo(1, 16, steps / tilesOf(tile).itemTile[2]))
        all.push_back(space.edited(tilesOf(tile), [&](GroupProduct &s) {
          s.groupTile[2] = steps;
          s.team = team;
        }));
  return all;
}

} // namespace

Schedule makeGroupProduct() { return GroupProduct(); }

std::optional<MatrixView> viewProduct(const Formula &formula,
                                      int64_t vectorLoop) {
  std::optional<Product> product = matchProduct(formula, vectorLoop);
  if (!product)
    return std::nullopt;
  MatrixView view{product->sum, product->rows, product->vectors};
  for (unsigned loop : llvm::seq(formula.parallelLoops))
    if (loop != vectorLoop)
      (!view.right->dependsOn(loop) ? view.rows
       : view.left->dependsOn(loop) ? view.batch
                                    : view.columns)
          .add(formula, loop);
  view.columns.add(formula, vectorLoop);
  view.steps = Axis(formula, view.sum->loops);
  // Padding becomes zeros in the tile of one factor.
  for (const Bound &bound : view.sum->bounds)
    if (view.rows.moves(bound.index) && view.columns.moves(bound.index))
      return std::nullopt;
  return view;
}

Knobs GroupProduct::knobs() {
  Knobs all = GroupTile::knobs();
  all.append({
      Knob{"vector_loop", &vectorLoop, Knob::VectorLoop},
      Knob{"double_buffer", &doubleBuffer}.weighing(0.03).outer(),
      Knob{"stages", &stages, Knob::PowerOfTwo}.within(1, 4).outer(),
      Knob{"team", &team, Knob::PowerOfTwo},
      Knob{"pack", &packs}.weighing(0.03),
      Knob{"split", &split, Knob::Size}.outer(),
  });
  return all;
}

GroupTilePlan GroupProduct::plan() const {
  GroupTilePlan sizes = GroupTile::plan();
  sizes.keepsLines =
      sizes.steps > maxTransposedSteps && vectorWidth == 4 && itemTile[2] >= 4;
  return sizes;
}

int64_t GroupProduct::localBytes(const Formula &formula) const {
  return plan().allElements() *
         int64_t(storageBytes(loopOwnersUnder(formula.result).front()->type));
}

Flaw GroupProduct::findFlaw(const Formula &formula) const {
  if (Flaw flaw = findVectorFlaw(formula, vectorLoop, packs))
    return flaw;
  std::optional<MatrixView> view = viewProduct(formula, vectorLoop);
  if (!view)
    return "expected a sum of products for a group's tile";
  if (Flaw flaw = findTileFlaw(3))
    return flaw;
  if (view->steps.size() > maxSerialSteps * split ||
      (split - 1) * groupTile[2] >= view->steps.size())
    return "expected a split into parts that are neither empty nor too long";
  return std::nullopt;
}

Schedules GroupProduct::itemTiles(const ScheduleSpace &space,
                                  const MatrixView &view, bool isDeep) const {
  // A GPU's compiler would spend registers on more, and a CPU saves its sums at
  // each round.
  int mostUnrolled =
      space.profile.kind == tilewright::format::DeviceKind::Cpu ? 16 : 4;
  Schedules all;
  for (int64_t steps :
       isDeep ? Sizes{4} : powersOfTwo(8, 16, view.steps.size()))
    for (int64_t height : powersOfTwo(4, 8, view.rows.size()))
      for (int64_t vectors : {1, 2})
        for (int64_t unrolled : isDeep ? Sizes{4} : Sizes{1, mostUnrolled})
          all.push_back(space.edited(*this, [&](GroupProduct &s) {
            s.vectorWidth = space.profile.vectorWidth;
            s.itemTile = {height, vectors * s.vectorWidth,
                          std::min(steps, unrolled)};
            s.groupTile = {1, 1, steps};
          }));
  return all;
}

Schedules GroupProduct::list(const ScheduleSpace &space, bool isDeep) const {
  const auto &[formula, profile] = space;
  Schedules all;
  for (int64_t loop : llvm::seq<int64_t>(formula.parallelLoops)) {
    bool mayPack = !packableReads(formula, loop).empty();
    std::optional<MatrixView> view = viewProduct(formula, loop);
    // Any other loop would scatter the output.
    if (!view || (loop + 1 != formula.parallelLoops && !mayPack) ||
        (isDeep && view->steps.size() < shallowestDeepTile))
      continue;
    Schedules tiles = itemTiles(space, *view, isDeep);
    for (const Schedule &tile :
         isDeep ? deepened(space, tiles, view->steps.size()) : tiles)
      for (const Schedule &whole : tilesOf(tile).groupings(space, *view)) {
        const GroupProduct &shape = tilesOf(whole);
        if (shape.team > 1 && shape.group < leastGroupOfTeams)
          continue;
        int64_t groups =
            view->batch.size() *
            llvm::divideCeilSigned(view->rows.size(), shape.groupTile[0]) *
            llvm::divideCeilSigned(view->columns.size(), shape.groupTile[1]);
        for (int64_t parts : splitsFor(profile, shape.group, groups,
                                       view->steps.size(), maxSerialSteps / 2))
          all.push_back(space.edited(shape, [&](GroupProduct &s) {
            std::tie(s.vectorLoop, s.packs, s.prefetch, s.split) =
                std::tuple(loop, mayPack, true, parts);
          }));
      }
  }
  llvm::erase_if(all, [&](const Schedule &s) { return !space.contains(s); });
  return all;
}

Schedules GroupProduct::openings(const ScheduleSpace &space,
                                 const Schedules &promising) const {
  Schedules all;
  if (space.profile.kind != tilewright::format::DeviceKind::Cpu &&
      !space.profile.has(Quirk::EmulatedLocalMemory))
    all = space.best(list(space, /*isDeep=*/true), 2);
  llvm::append_range(all, Strategy::openings(space, promising));
  return all;
}

/// A team makes up for a narrower tile, or takes a deeper one.
Schedules GroupProduct::changes(const ScheduleSpace &space) const {
  Schedules all = GroupTile::changes(space);
  for (int64_t other : {std::max<int64_t>(team / 2, 1), team * 2})
    for (size_t at : llvm::seq(groupTile.size()))
      all.push_back(space.edited(*this, [&](GroupProduct &s) {
        s.team = other;
        s.groupTile[at] =
            std::max<int64_t>(at == 2 ? groupTile[at] * other / team
                                      : groupTile[at] * team / other,
                              1);
      }));
  all.push_back(space.edited(*this, [](GroupProduct &s) {
    s.prefetch = true;
    s.doubleBuffer = false;
  }));
  return all;
}

GpuWork GroupProduct::workOf(const Formula &formula, const Profile &profile,
                             const MatrixView &view) const {
  GroupTilePlan sizes = plan();
  double tiles = parts(view.steps.size(), sizes.steps * split);
  GpuWork work(formula, profile, group, vectorLoop, packs);
  work.groups = view.batch.size() * split *
                parts(view.rows.size(), sizes.rows) *
                parts(view.columns.size(), sizes.columns);
  addCopying(work, view.left, view.rows, view.steps, sizes.rows, tiles);
  addCopying(work, view.right, view.columns, view.steps, sizes.columns, tiles);
  addMultiplying(work, sizes.columns, tiles);
  double outputs = sizes.rows * sizes.columns / work.group;
  double stride = formula.outputIndex().typicalStride(vectorLoop);
  double width = stride == 1 ? view.columns.width(vectorWidth) : 1;
  work.addAccesses(formula.result->type, outputs / width, width,
                   stride * vectorWidth);
  work.slots += outputs * 4;
  // Compilers load all of a residual ahead.
  for (const Term *read : termsUnder(formula.result, Term::Kind::Read))
    if (split == 1 && view.rows.moves(read) && view.columns.moves(read))
      work.registers = std::max(work.registers, 2 * outputs);
  return work;
}

double GroupProduct::estimate(const Formula &formula,
                              const Profile &profile) const {
  GpuWork work = workOf(formula, profile, *viewProduct(formula, vectorLoop));
  return work.cycles(localBytes(formula)) + work.combining(split);
}

} // namespace mlir::tw
