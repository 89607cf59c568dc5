// Labels become positions, and the tensors that a jump hands on become swaps.

#include "compiler/Package/DraftStages.h"

#include "compiler/Graph/Slots.h"

namespace mlir::tw {
namespace {

/// Moves all the tensors at once, though one may lie where another is going.
std::vector<format::Swap> swapsOf(JumpOp jump, StageOp target) {
  SmallVector<std::pair<uint32_t, uint32_t>> moves;
  for (auto [from, to] :
       llvm::zip_equal(jump.getTensors(), target.getResults()))
    if (elementsOf(from) != 0 && elementsOf(to) != 0)
      moves.emplace_back(*slotOf(from), *slotOf(to));
  std::vector<format::Swap> swaps;
  for (auto [position, move] : llvm::enumerate(moves)) {
    auto [from, to] = move;
    if (from == to)
      continue;
    swaps.emplace_back(from, to);
    for (auto &later : llvm::drop_begin(moves, position + 1))
      if (later.first == to)
        later.first = from;
  }
  return swaps;
}

std::unique_ptr<format::JumpT> describe(JumpOp jump, ArrayRef<StageOp> stages,
                                        ExtentList &extents) {
  const StageOp *target = llvm::find_if(stages, [&](StageOp stage) {
    return stage.getLabel() == jump.getLabel();
  });
  auto result = std::make_unique<format::JumpT>();
  result->stage = target - stages.begin();
  if (ExtentAttr unless = jump.getUnlessAttr())
    result->unless = int32_t(extents.add(unless.getValue()));
  if (ArrayAttr values = jump.getValuesAttr())
    for (auto [symbol, value] :
         llvm::zip_equal(jump.getSymbolsAttr().asArrayRef(),
                         values.getAsRange<ExtentAttr>()))
      result->assignments.emplace_back(symbol, extents.add(value.getValue()));
  result->swaps = swapsOf(jump, *target);
  return result;
}

std::unique_ptr<format::GivenT> describe(GivenOp given, ExtentList &extents) {
  auto result = std::make_unique<format::GivenT>();
  result->slot = *slotOf(given);
  if (ExtentAttr extent = given.getExtentAttr())
    result->extent = int32_t(extents.add(extent.getValue()));
  result->has_seed = given.getSeed().has_value();
  result->seed = given.getSeed().value_or(0);
  return result;
}

std::unique_ptr<format::ReadingT> describe(ReadOp read) {
  auto result = std::make_unique<format::ReadingT>();
  result->slot = *slotOf(read.getValues());
  for (int64_t position : llvm::seq(elementsOf(read.getValues()).fixed()))
    result->symbols.push_back(read.getFirst() + position);
  return result;
}

std::unique_ptr<format::StageT> describe(StageOp stage, ExtentList &extents) {
  auto result = std::make_unique<format::StageT>();
  result->conditions = describeConditions(stage.getConditionsAttr(), extents);
  result->repeats = float(stage.getRepeats());
  if (ArrayAttr claims = stage.getClaimsAttr())
    for (size_t at = 0; at < claims.size(); at += 2)
      result->claims.emplace_back(
          cast<IntegerAttr>(claims[at]).getInt(),
          extents.add(cast<ExtentAttr>(claims[at + 1]).getValue()));
  return result;
}

} // namespace

std::vector<std::unique_ptr<format::ConditionT>>
describeConditions(ArrayAttr conditions, ExtentList &extents) {
  std::vector<std::unique_ptr<format::ConditionT>> all;
  if (!conditions)
    return all;
  for (auto needed : conditions.getAsRange<ConditionAttr>()) {
    auto &condition = all.emplace_back(std::make_unique<format::ConditionT>());
    condition->left = extents.add(needed.getLeft());
    condition->right = extents.add(needed.getRight());
    condition->is_equality = needed.getIsEquality();
    condition->node = needed.getNode().str();
    condition->complaint = needed.getComplaint().str();
  }
  return all;
}

void describeStages(func::FuncOp function, format::ProgramT &program,
                    ExtentList &extents) {
  program.slots = function->getAttrOfType<IntegerAttr>(slotsAttrName).getInt();
  for (auto symbol : function->getAttrOfType<ArrayAttr>(computedAttrName)
                         .getAsRange<DimensionAttr>())
    program.computed.push_back(describeSymbol(symbol));

  auto stages = llvm::to_vector(function.getOps<StageOp>());
  uint32_t steps = 0;
  uint32_t lifetimes = 0;
  for (StageOp start : stages) {
    format::StageT &stage =
        *program.stages.emplace_back(describe(start, extents));
    for (Operation *op = start->getNextNode(); op && !isa<StageOp>(op);
         op = op->getNextNode())
      if (auto given = dyn_cast<GivenOp>(op))
        stage.givens.push_back(describe(given, extents));
      else if (auto read = dyn_cast<ReadOp>(op))
        stage.reading = describe(read);
      else if (auto jump = dyn_cast<JumpOp>(op))
        stage.jump = describe(jump, stages, extents);
      else if (isa<LaunchOp>(op))
        ++steps;
    while (lifetimes < program.lifetimes.size() &&
           program.lifetimes[lifetimes].first() < steps)
      ++lifetimes;
    stage.end_step = steps;
    stage.end_lifetime = lifetimes;
  }
}

std::unique_ptr<format::DimensionT> describeSymbol(DimensionAttr symbol) {
  auto dimension = std::make_unique<format::DimensionT>();
  dimension->name = symbol.getName().str();
  dimension->lowest = symbol.getLowest();
  dimension->highest = symbol.getHighest();
  return dimension;
}

} // namespace mlir::tw
