// What the cost model makes of schedules, and of their trials.

#include "tuner/Search/Experience.h"
#include "compiler/Strategies/Direct/Direct.h"
#include "test/unit/Catch.h"
#include "test/unit/compiler/RandomSchedules.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;
using namespace mlir::tw;

namespace {

/// Its loops are 100 rows, 384 columns and 192 steps.
struct MatMul {
  format::PackageT compile() {
    ModelSketch model;
    model.node("MatMul", {model.input({100, 192}), model.weight({192, 384})});
    return model.compile(workspace);
  }

  Direct tiled(int64_t rows, int64_t columns, int64_t width = 16) const {
    Direct schedule(source.formula());
    schedule.vectorLoop = 1;
    schedule.vectorWidth = width;
    schedule.tile = {rows, columns, 1};
    return schedule;
  }

  Workspace workspace;
  format::PackageT package = compile();
  KernelSource source{workspace, *package.kernels.front()};
  Profile profile = *builtInProfile("host-avx512");
  FeatureMaker describe{source.formula(), profile};
};

} // namespace

TEST_CASE("any two schedules have comparable features ") {
  const Profile profile = *builtInProfile(GENERATE("host-avx2", "nvidia"));
  std::set<size_t> lengths;
  for (uint64_t seed = 0; seed < families.size(); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Workspace workspace;
    ModelSketch model;
    families.at(seed)(model, dice);
    const format::PackageT package = model.compile(workspace);
    const KernelSource source(workspace, *package.kernels.back());
    const ScheduleSpace space(source.formula(), profile);
    const FeatureMaker describe(source.formula(), profile);
    for (int count = 0; count < 20; ++count) {
      const Features features = describe(*drawSchedule(space, dice));
      lengths.insert(features.size());
      REQUIRE(llvm::all_of(features, [](float f) { return std::isfinite(f); }));
    }
  }
  CHECK(lengths.size() == 1);
}

TEST_CASE_METHOD(MatMul,
                 "trials overrule the estimate for schedules like them") {
  const std::optional<double> setback =
      GENERATE(std::optional(40.0), std::optional<double>());
  std::vector<Observation> trials;
  for (int64_t rows : llvm::seq(3, 7))
    for (int64_t unroll : {1, 2, 3, 4})
      for (int64_t columns : {48, 64}) {
        Direct schedule = tiled(rows, columns);
        schedule.tile[2] = unroll;
        trials.push_back({describe(schedule), columns == 64 ? setback : 1.0});
        trials.back().features.front() = columns == 64 ? 0 : 0.1F;
      }
  const Features narrow = trials[10].features;
  const Features wide = trials[11].features;
  Experience experience;
  const auto favoursWide = [&] {
    const std::vector<float> times =
        experience.predict(std::array{&wide, &narrow});
    return times[0] < times[1];
  };
  CHECK(favoursWide());
  experience.update(source.key(), trials);
  CHECK(!favoursWide());
}
