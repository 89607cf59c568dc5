// Features are read off a schedule's table of knobs. Trees need no common
// scale, and can tell the strategies apart.

#include "tuner/Search/Features.h"

#include "compiler/Formula/Scalar.h"
#include "tuner/Search/PrunedSpace.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

/// A list is read from its end, as kernels have different numbers of loops.
constexpr size_t listLength = 4;
/// Every strategy's are filled up to this with zeros.
constexpr size_t featureCount = 48;
constexpr int64_t plenty = std::numeric_limits<int32_t>::max();

void add(Features &features, auto... values) {
  (features.push_back(float(values)), ...);
}

void addKnobs(Features &features, const Schedule &schedule) {
  for (const Knob &knob : schedule.knobs()) {
    if (knob.kind == Knob::VectorLoop)
      continue;
    const Sizes values = knob.get();
    for (size_t i = 1; i <= (knob.isList() ? listLength : 1); ++i)
      add(features, i <= values.size() ? values[values.size() - i] : 0);
  }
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

Features FeatureMaker::operator()(const Schedule &s) const {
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
  addKnobs(features, s);
  features.resize(std::max(features.size(), featureCount));
  return features;
}

} // namespace tilewright::tuner
