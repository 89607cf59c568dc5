// Two branches may need different things of one dimension, so each region finds
// typical values of its own.

#include "compiler/Import/Builder/Course.h"

#include "compiler/Import/Builder/TypicalSizes.h"
#include "dialects/Tilewright.h"

namespace mlir::tw {
namespace {

/// Starts the name of a computed symbol, before that of its node.
constexpr StringLiteral computedMark = "@";
constexpr int64_t maxRepeats = 1 << 20;

} // namespace

bool isComputed(const Extent::Unknown &unknown) {
  return StringRef(unknown.name).starts_with(computedMark);
}

bool usesOnlyBelow(const Extent &extent, int64_t count) {
  SmallVector<const Extent::Unknown *> used = symbolsIn(extent);
  return used.empty() || used.back()->number < count;
}

Extent Course::compute(StringAttr node, int64_t typical, int64_t highest) {
  highest = std::clamp<int64_t>(highest, 0, maxTensorElements);
  symbols.push_back({.name = (computedMark + node.getValue()).str(),
                     .highest = highest,
                     .typical = std::clamp<int64_t>(typical, 0, highest)});
  return symbols.back().asSymbol(symbols.size() - 1);
}

void Course::start(int64_t label) {
  current = label;
  stages[label] = {region};
}

bool Course::isEarly(const Condition &condition, int64_t label) const {
  return stages.at(label).region == 0 &&
         (!computesAny() || (usesOnlyBelow(condition.left, inputCount) &&
                             usesOnlyBelow(condition.right, inputCount)));
}

void Course::add(const Condition &condition) {
  if (llvm::is_contained(regions[region].inForce, condition))
    return;
  regions[region].inForce.push_back(condition);
  add(condition, current);
}

void Course::add(const Condition &condition, int64_t label) {
  stages.at(label).conditions.push_back(condition);
}

void Course::enter(int64_t repeats) {
  Region inner{
      region,
      std::clamp<int64_t>(regions[region].repeats * repeats, 1, maxRepeats),
      regions[region].inForce};
  region = regions.size();
  regions.push_back(std::move(inner));
}

void Course::leave(Facts &facts) {
  for (auto [number, open] : llvm::enumerate(symbols))
    regions[region].forms.push_back(facts.settled(open.asSymbol(number)));
  region = regions[region].outer;
}

void Course::rewind(const Mark &mark) {
  symbols.resize(mark.symbols);
  current = mark.label;
}

void Course::annotate(func::FuncOp function, ArrayRef<Condition> early) const {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  StageOp::create(builder, function.getLoc(), TypeRange(), 0, ArrayAttr(),
                  DenseI64ArrayAttr(), 1, ArrayAttr());
  SmallVector<Attribute> computed;
  for (const OpenDimension &open : llvm::drop_begin(symbols, inputCount))
    computed.push_back(builder.getAttr<DimensionAttr>(
        builder.getStringAttr(
            StringRef(open.name).drop_front(computedMark.size())),
        -1, 0, open.lowest, open.highest));
  function->setAttr(computedAttrName, builder.getArrayAttr(computed));

  std::map<size_t, std::optional<SmallVector<int64_t>>> typical;
  for (StageOp op : function.getOps<StageOp>()) {
    const Stage &stage = stages.at(int64_t(op.getLabel()));
    const Region &own = regions[stage.region];
    auto [found, isNew] = typical.try_emplace(stage.region);
    if (isNew) {
      std::vector<Condition> all(early);
      llvm::append_range(all, own.inForce);
      found->second = findValues(ArrayRef(symbols).take_front(own.forms.size()),
                                 own.forms, all);
    }
    op.setConditionsAttr(asAttribute(stage.conditions, builder));
    op.setRepeats(found->second ? own.repeats : 0);
    if (found->second)
      op.setTypical(ArrayRef(*found->second));
  }
}

} // namespace mlir::tw
