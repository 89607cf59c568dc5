// Schedules as attributes and text, and what makes one legal.

#include "compiler/Schedule/Schedule.h"

#include "compiler/Schedule/GroupTile.h"
#include "compiler/Schedule/Product.h"
#include "compiler/Schedule/Team.h"
#include "compiler/Schedule/Tiling.h"
#include "compiler/Schedule/Winograd.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

/// More would only make the driver's compiler slow.
constexpr double maxEmittedTerms = 30000;
/// The most elements of one row that are copied to private memory.
constexpr int64_t maxStagedDepth = 512;

/// Roughly how many scalar or vector operations the lowered kernel holds.
double emittedTerms(const Formula &formula, const Schedule &schedule) {
  double points = 1;
  for (unsigned loop = 0; loop < formula.parallelLoops; ++loop) {
    double pieces = 0;
    for (const Run &run : tileLoop(formula, schedule, loop))
      pieces += schedule.pieces(loop, run.size).size();
    points *= pieces;
  }
  double terms = termsUnder(formula.result).size();
  for (const Term *reduce : loopOwnersUnder(formula.result)) {
    double steps = termsUnder(reduce->operands[1]).size();
    for (unsigned loop : reduce->loops)
      steps *= schedule.tile[loop];
    terms += steps;
  }
  return points * terms;
}

} // namespace

Schedule Schedule::plain(const Formula &formula) {
  return {.tile = SmallVector<int64_t>(formula.loopCount(), 1),
          .block = SmallVector<int64_t>(formula.parallelLoops, 1),
          .order = llvm::to_vector(llvm::seq<int64_t>(formula.loopCount())),
          .taskOrder =
              llvm::to_vector(llvm::seq<int64_t>(formula.parallelLoops))};
}

Schedule Schedule::from(ScheduleAttr attribute) {
  return {attribute.getVectorLoop(),
          attribute.getVectorWidth(),
          SmallVector<int64_t>(attribute.getTile()),
          SmallVector<int64_t>(attribute.getBlock()),
          SmallVector<int64_t>(attribute.getOrder()),
          SmallVector<int64_t>(attribute.getTaskOrder()),
          attribute.getGroup(),
          attribute.getPack(),
          attribute.getPeel(),
          attribute.getPrefetch(),
          attribute.getWinograd(),
          attribute.getSlice(),
          attribute.getStageVectors(),
          attribute.getStageRows(),
          llvm::to_vector<4>(attribute.getGroupTile()),
          llvm::to_vector<4>(attribute.getItemTile()),
          llvm::to_vector<4>(attribute.getMatrix()),
          attribute.getDoubleBuffer(),
          attribute.getTeam(),
          attribute.getSubgroups(),
          attribute.getSplit()};
}

ScheduleAttr Schedule::toAttribute(MLIRContext *context) const {
  return ScheduleAttr::get(context, vectorLoop, vectorWidth, tile, block, order,
                           taskOrder, group, pack, peel, prefetch, winograd,
                           slice, stageVectors, stageRows, groupTile, itemTile,
                           matrix, doubleBuffer, team, subgroups, split);
}

std::string Schedule::print(MLIRContext *context) const {
  std::string text;
  llvm::raw_string_ostream(text) << Attribute(toAttribute(context));
  return text;
}

std::optional<Schedule> Schedule::parse(StringRef text, MLIRContext *context) {
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  auto attribute =
      dyn_cast_or_null<ScheduleAttr>(parseAttribute(text, context));
  return attribute ? std::optional(from(attribute)) : std::nullopt;
}

int64_t Schedule::panelWidth(const Formula &formula) const {
  int64_t width = tile[vectorLoop];
  if (isTeamwork())
    width = group / team * vectorWidth;
  else if (!groupTile.empty())
    width = groupTile[1];
  else if (taskOrder.back() == vectorLoop && block[vectorLoop] == 1)
    width *= group;
  return std::min(width, formula.extents[vectorLoop]);
}

int64_t Schedule::outermostStep() const {
  const auto *found = llvm::find_if(
      order, [&](int64_t loop) { return loop >= std::ssize(block); });
  return found == order.end() ? noLoop : *found;
}

SmallVector<unsigned> Schedule::nested(ArrayRef<unsigned> loops) const {
  SmallVector<unsigned> result;
  for (int64_t loop : order)
    if (llvm::is_contained(loops, loop))
      result.push_back(loop);
  return result;
}

size_t Schedule::shape() const {
  ArrayRef<int64_t> parallel = ArrayRef(tile).take_front(block.size());
  int64_t lanes = vectorLoop == noLoop ? 1 : tile[vectorLoop];
  int64_t rows =
      llvm::product_of(parallel) / lanes * llvm::product_of(itemTile);
  int64_t place = vectorLoop == noLoop ? 0 : std::ssize(parallel) - vectorLoop;
  return llvm::hash_combine(strategy(), place, vectorWidth, lanes,
                            llvm::Log2_64(rows));
}

SmallVector<int64_t> Schedule::pieces(unsigned loop, int64_t size) const {
  SmallVector<int64_t> widths;
  for (int64_t width = loop == vectorLoop ? vectorWidth : 1; size > 0;
       width /= 2) {
    widths.append(size / width, width);
    size %= width;
  }
  return widths;
}

bool Schedule::vectorisesWithin(const Formula &formula,
                                const Term &reduce) const {
  if (vectorWidth == 1 || reduce.loops.empty() || reduce.dependsOn(vectorLoop))
    return false;
  unsigned innermost = nested(reduce.loops).back();
  return formula.extents[innermost] >= vectorWidth &&
         llvm::none_of(reduce.bounds, [&](const Bound &bound) {
           return bound.index.uses(innermost);
         });
}

SmallVector<const Term *> packableReads(const Formula &formula,
                                        int64_t vectorLoop) {
  auto reads = termsUnder(formula.result, Term::Kind::Read);
  return llvm::filter_to_vector<6>(reads, [&](const Term *read) {
    const FormulaInput &input = formula.inputs[read->input];
    return input.isConstant && read->lookups.empty() &&
           read->dependsOn(vectorLoop) &&
           read->freeLoops.back() >= formula.parallelLoops &&
           formula.pointCount(read->freeLoops) <= input.elements &&
           read->index.isLinear() &&
           llvm::count_if(reads, [&](const Term *other) {
             return other->input == read->input;
           }) == 1;
  });
}

SmallVector<const Term *> stagedReads(const Formula &formula,
                                      const Schedule &schedule,
                                      const Term &attend) {
  SmallVector<const Term *> reads;
  auto reductions = termsUnder(attend.operands[0], Term::Kind::Reduce);
  if (reductions.size() != 1 || !reductions[0]->bounds.empty() ||
      reductions[0]->loops.empty() || !isContraction(*reductions[0]) ||
      formula.pointCount(reductions[0]->loops) > maxStagedDepth)
    return reads;
  for (const Term *factor : reductions[0]->operands[1]->operands)
    if (factor->kind == Term::Kind::Read &&
        !formula.inputs[factor->input].isConstant &&
        factor->dependsOn(schedule.vectorLoop) &&
        llvm::none_of(attend.loops,
                      [&](unsigned key) { return factor->dependsOn(key); }))
      reads.push_back(factor);
  return reads;
}

std::optional<std::string> findFlaw(const Formula &formula,
                                    const Schedule &schedule) {
  if (schedule.tile.size() != formula.loopCount() ||
      schedule.block.size() != formula.parallelLoops)
    return fmt::format("expected {} tile and {} block sizes, found {} and {}",
                       formula.loopCount(), formula.parallelLoops,
                       schedule.tile.size(), schedule.block.size());
  for (auto [loop, size, extent] :
       llvm::enumerate(schedule.tile, formula.extents))
    if (size > std::min(extent, maxTileSize))
      return fmt::format("expected a tile of at most {} for loop {}, found {}",
                         std::min(extent, maxTileSize), loop, size);
  if (schedule.pack && packableReads(formula, schedule.vectorLoop).empty())
    return "expected a constant operand to pack along the vector loop";
  if (schedule.isCooperative() && schedule.slicesOrStages())
    return "expected no slicing or staging in a cooperative schedule";
  if (schedule.isTeamwork())
    return findTeamFlaw(formula, schedule);
  if (!schedule.groupTile.empty())
    return findGroupTileFlaw(formula, schedule);
  if (schedule.split > 1 || !schedule.matrix.empty())
    return "expected a cooperative schedule for a split or a matrix unit";
  if (std::optional<std::string> flaw = findProductFlaw(formula, schedule))
    return flaw;
  if (schedule.winograd != 0)
    return findWinogradFlaw(formula, schedule);
  if (const Term *attend = findAttention(formula))
    for (auto [outer, inner] :
         llvm::zip(schedule.nested(attend->freeLoops),
                   llvm::drop_begin(schedule.nested(attend->freeLoops))))
      if (!attend->operands[0]->dependsOn(outer) &&
          attend->operands[0]->dependsOn(inner))
        return "expected an attention's columns to nest inside its rows";
  if (schedule.prefetch && !schedule.pack && schedule.slice == 0)
    return "expected packed operands, or the sums of slices, to prefetch";
  if (double terms = emittedTerms(formula, schedule); terms > maxEmittedTerms)
    return fmt::format(
        "expected at most {} operations after unrolling, found {}",
        maxEmittedTerms, terms);
  return std::nullopt;
}

} // namespace mlir::tw
