// What the cost model makes of schedules, and of their trials.

#include "tuner/Search/CostModel.h"
#include "compiler/Strategies/Direct/Geometry.h"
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

/// Schedules of which the estimate expects the same.
struct Forecasts : MatMul {
  Description described(const Schedule &schedule) const {
    Description description = describe(schedule);
    description.features.front() = 0;
    return description;
  }

  static Forecast of(const CostModel &model, const Description &description) {
    return model.forecast(description.traits, 0);
  }

  Experience none;
  Description wide = described(tiled(6, 64));
  Description nearlyWide = described(tiled(5, 64));
  Description narrow = described(tiled(24, 4, 4));
  Description nearlyNarrow = described(tiled(20, 4, 4));
};

} // namespace

TEST_CASE("a Gaussian process has the beliefs of the closed form") {
  // The observations' covariances are [[2, 1], [1, 3]], whose inverse is
  // [[3, -1], [-1, 2]] / 5.
  GaussianProcess process;
  CHECK(process.at({4}).mean == 0);
  CHECK(process.at({4}).variance == 4);
  process.observe({2}, 1);
  process.observe({1, 3}, -2);
  const auto [mean, variance] = process.at({1, 0.5, 4});
  CHECK(mean == Approx(0.5));
  CHECK(variance == Approx(3.5));
  CHECK(process.surprise() == Approx(3));
}

TEST_CASE("a Gaussian process survives a point that it is sure of") {
  GaussianProcess process;
  process.observe({1}, 2);
  process.observe({1, 1}, 2);
  CHECK(process.at({1, 1, 1}).mean == Approx(2));
}

TEST_CASE("a geometry counts tiles, tasks and runs of the output") {
  const MatMul product;
  Direct schedule = product.tiled(6, 64);
  schedule.tile[2] = 4;
  schedule.block = {4, 2};
  schedule.taskOrder = {0, 1};
  schedule.order = {0, 1, 2};
  const Geometry geometry(product.source.formula(), schedule);
  CHECK(geometry.rows == 6);
  CHECK(geometry.vectors == 4);
  CHECK(geometry.unrolled == 4);
  CHECK(geometry.waste == Approx(1.02));
  CHECK(geometry.tasks == 5 * 3);
  CHECK(geometry.streams == 6);
  CHECK(geometry.tileRun == 64);
  CHECK(geometry.taskRun == 128);
  CHECK(geometry.streamRun == 128);

  schedule.order = {1, 0, 2};
  CHECK(Geometry(product.source.formula(), schedule).streamRun == 64);

  schedule.block = {4, 100};
  const Geometry wholeRows(product.source.formula(), schedule);
  CHECK(wholeRows.taskRun == 24 * 384);
  CHECK(wholeRows.acrossTasks.size() == 1);
}

TEST_CASE("any two schedules have comparable features and a sound covariance") {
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
    GaussianProcess process;
    std::vector<Traits> earlier;
    for (int count = 0; count < 20; ++count) {
      const auto [features, traits] = describe(*drawSchedule(space, dice));
      lengths.insert(features.size());
      REQUIRE(llvm::all_of(features, [](float f) { return std::isfinite(f); }));
      std::vector<double> covariances;
      for (const Traits &other : earlier)
        REQUIRE(covariances.emplace_back(traits.covariance(other)) ==
                other.covariance(traits));
      // No trials can take away a schedule's own noise.
      constexpr double noise = 1e-4;
      covariances.push_back(traits.covariance(traits) + noise);
      REQUIRE(process.at(covariances).variance > 0.99 * noise);
      process.observe(covariances, 0);
      earlier.push_back(traits);
    }
  }
  CHECK(lengths.size() == 1);
}

TEST_CASE_METHOD(Forecasts, "a trial tells most about schedules like it") {
  const std::vector<Observation> one{{wide, 1.0}};
  const CostModel unsure(none, one);
  CHECK(of(unsure, wide).deviation < of(unsure, nearlyWide).deviation);
  CHECK(of(unsure, nearlyWide).deviation < of(unsure, narrow).deviation);

  const std::optional<double> setback =
      GENERATE(std::optional(1.5), std::optional<double>());
  const std::vector<Observation> two{{wide, 1.0}, {narrow, setback}};
  const CostModel model(none, two);
  CHECK(of(model, nearlyNarrow).mean > of(model, nearlyWide).mean + 0.1);
}

TEST_CASE_METHOD(Forecasts,
                 "an anticipated trial removes doubt, not the mean") {
  const std::vector<Observation> trials{{wide, 1.0}, {nearlyWide, 1.1}};
  CostModel model(none, trials);
  const Forecast before = of(model, nearlyNarrow);
  model.anticipate(narrow.traits, 0);
  CHECK(of(model, nearlyNarrow).mean == Approx(before.mean));
  CHECK(of(model, nearlyNarrow).deviation < 0.75 * before.deviation);
}

TEST_CASE_METHOD(Forecasts, "trials that surprise widen every forecast") {
  const auto deviationAfter = [&](double score) {
    const std::vector<Observation> trials{{wide, 1.0}, {nearlyWide, score}};
    return of(CostModel(none, trials), narrow).deviation;
  };
  CHECK(deviationAfter(3) > 1.5 * deviationAfter(1));
}

TEST_CASE_METHOD(Forecasts, "a trial as slow as was expected changes nothing") {
  constexpr float lag = 3;
  narrow.features.front() = lag;
  const std::vector<Observation> trials{{wide, 1.0}, {narrow, std::exp(lag)}};
  const CostModel before(none, std::span(trials).first(1));
  const CostModel after(none, trials);
  CHECK(before.forecast(narrow.traits, lag).mean > 0.5);
  for (const double expected : {0.0F, lag})
    CHECK(after.forecast(nearlyNarrow.traits, expected).mean ==
          Approx(before.forecast(nearlyNarrow.traits, expected).mean)
              .margin(1e-6));
}

TEST_CASE_METHOD(Forecasts, "the one trial that worked counts among hundreds") {
  std::vector<Observation> trials(500, {narrow, std::nullopt});
  CHECK(of(CostModel(none, trials), narrow).mean > 0.3);
  trials[251] = {wide, 1.0};
  CHECK(std::abs(of(CostModel(none, trials), wide).mean) < 0.05);
}

TEST_CASE_METHOD(Forecasts, "a trial of one slice leaves doubt about another") {
  const auto sliced = [&](int64_t steps) {
    Direct schedule = tiled(6, 64);
    schedule.slice = steps;
    return described(schedule);
  };
  const std::vector<Observation> trials{{sliced(32), 1.0}};
  const CostModel model(none, trials);
  CHECK(of(model, sliced(64)).deviation > of(model, sliced(32)).deviation);
}
