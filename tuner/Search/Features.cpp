// Features are read off a schedule's table of knobs, and its strategy's own
// measures. Trees need no common scale, and can tell the strategies apart.

#include "tuner/Search/Features.h"

#include "compiler/Formula/Scalar.h"
#include "tuner/Search/PrunedSpace.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

/// A list is read from its end, as kernels have different numbers of loops.
constexpr size_t listLength = 4;
/// Every strategy's are filled up to this with zeros.
constexpr size_t featureCount = 80;
constexpr int64_t plenty = std::numeric_limits<int32_t>::max();

void add(Features &features, auto... values) {
  (features.push_back(float(values)), ...);
}

llvm::SmallVector<Measure> measuresOf(const Schedule &schedule,
                                      const Formula &formula) {
  constexpr double layoutEffect = 0.05;
  constexpr double shapeEffect = 0.025;
  llvm::SmallVector<Measure> all{
      Measure::ofKind(layoutEffect, 0),
      Measure::ofKind(shapeEffect, schedule->shape())};
  for (const Knob &knob : schedule.knobs()) {
    const Sizes values = knob.get();
    if (knob.kind == Knob::Flag)
      all.push_back({1.0 + values[0], knob.effect, 1});
    else if (knob.kind == Knob::Label)
      all.push_back(Measure::ofKind(knob.effect, llvm::ArrayRef(values)));
    else if (knob.kind != Knob::VectorLoop)
      for (size_t i = 1; i <= (knob.isList() ? listLength : 1); ++i)
        all.push_back({i <= values.size() ? values[values.size() - i] : 0.0,
                       knob.effect});
  }
  all.append(schedule->measures(formula));
  return all;
}

} // namespace

FeatureMaker::FeatureMaker(const Formula &formula, const Profile &profile)
    : formula(formula), space(formula, profile), ideals(3, profile),
      defaultEstimate(space.estimate(space.defaultSchedule())) {
  ideals[0].nearCacheBytes = ideals[0].farCacheBytes = plenty;
  ideals[1].registers = ideals[1].unitRegisters = plenty;
  ideals[2].computeUnits = 1;

  std::array<double, 2> bytes{};
  for (const FormulaInput &input : formula.inputs)
    bytes.at(input.isConstant) +=
        input.elements.typical() * storageBytes(input.elementType);
  double outputs = formula.outputSize();
  add(ofKernel, formula.flops(), outputs, formula.flops() / outputs, bytes[0],
      bytes[1], formula.parallelLoops,
      formula.loopCount() - formula.parallelLoops,
      findAttention(formula) != nullptr, storageBytes(formula.result->type));
}

Description FeatureMaker::operator()(const Schedule &s) const {
  Features features;
  double estimate = space.estimate(s) + 1;
  add(features, std::log(relativeEstimate(space, s, defaultEstimate)));
  for (const Profile &ideal : ideals)
    add(features, ScheduleSpace(formula, ideal).estimate(s) / estimate);

  int64_t loop = s.vectorLoop();
  add(features, loop == noLoop ? 0 : formula.parallelLoops - loop,
      loop == noLoop ? 0 : formula.size(loop));
  llvm::append_range(features, ofKernel);
  add(features, llvm::find_if(allStrategies(), [&](const Schedule &strategy) {
                  return strategy->name() == s->name();
                }) - allStrategies().begin());
  llvm::SmallVector<Measure> measures = measuresOf(s, formula);
  for (const Measure &measure : measures)
    if (measure.doublings != 0)
      add(features, measure.value);
  features.resize(std::max(features.size(), featureCount));
  return {std::move(features), Traits(s, measures)};
}

} // namespace tilewright::tuner
