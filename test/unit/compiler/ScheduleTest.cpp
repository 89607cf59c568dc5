// Every legal schedule computes what the reference does: random models under
// random schedules, on a real device and under Oclgrind.

#include "compiler/Formula/Key.h"
#include "compiler/Strategies/Direct/Direct.h"
#include "runtime/System/Files.h"
#include "runtime/System/Process.h"
#include "test/unit/Catch.h"
#include "test/unit/compiler/RandomSchedules.h"
#include "tuner/Search/SampleProblem.h"

#include <fstream>
#include <regex>

using namespace tilewright;
using namespace tilewright::test;
using namespace mlir::tw;

namespace {

struct Draws {
  uint64_t seed = 0;
  int schedules = 1;
  /// By default the seed chooses the family, and any schedule will do.
  Draw model = nullptr;
  const char *strategy = "";
  /// Knobs that must be above these values.
  std::map<llvm::StringRef, int64_t> above;
  bool storesHalves = false;
  /// Whether some extents are open, and schedules are made for other sizes than
  /// they run at.
  bool isOpen = false;
};

/// The largest in source of a model's kernels, or of those that work in place.
format::KernelT largestKernel(Workspace &workspace, const ModelSketch &model,
                              const ImportOptions &options) {
  format::PackageT package = model.compile(workspace, options);
  return **std::ranges::max_element(package.kernels, {}, [](const auto &k) {
    return std::pair(k->operands.back()->role, k->source.size());
  });
}

/// A kernel to run, and the same at the sizes that schedules are drawn for.
struct Subject {
  format::KernelT kernel;
  format::KernelT scheduled;
};

/// Nothing if the model cannot take those sizes, or they change its kernel.
std::optional<Subject> withOpenExtents(Workspace &workspace, ModelSketch model,
                                       Dice &dice, ImportOptions options) try {
  const uint64_t chosen = dice.generator();
  options.typical =
      model.open([&](int64_t extent) { return chosen >> extent % 64 & 1; });
  Subject subject{largestKernel(workspace, model, options)};
  for (auto &[name, extent] : options.typical)
    extent = dice.between(extent / 2 + 1, 2 * extent + 16);
  subject.scheduled = largestKernel(workspace, model, options);
  auto withoutSizes = [&](const format::KernelT &kernel) {
    return std::regex_replace(
        canonicalText(KernelSource(workspace, kernel).formula()),
        std::regex("~[0-9]+|typical.*"), "");
  };
  if (subject.kernel.typical.empty() ||
      withoutSizes(subject.kernel) != withoutSizes(subject.scheduled))
    return std::nullopt;
  return subject;
} catch (const Error &) {
  return std::nullopt;
}

/// Oclgrind, which interprets, gets only small ones.
Subject drawKernel(Workspace &workspace, Dice &dice, const Draws &draws,
                   const DeviceInfo &device) {
  constexpr uint64_t mostInterpretedFlops = 100'000;
  for (int tries = 0;; ++tries) {
    REQUIRE(tries < 1000);
    ModelSketch model;
    (draws.model ? draws.model : families[draws.seed % families.size()])(model,
                                                                         dice);
    const ImportOptions options{.storesHalves = draws.storesHalves};
    const format::KernelT fixed = largestKernel(workspace, model, options);
    if (fixed.flops > mostInterpretedFlops &&
        device.identity.name.starts_with("Oclgrind"))
      continue;
    if (!draws.isOpen)
      return {fixed, fixed};
    if (auto subject = withOpenExtents(workspace, model, dice, options))
      return *subject;
  }
}

std::optional<Schedule> drawWanted(const ScheduleSpace &space, Dice &dice,
                                   const Draws &draws) {
  for (int tries = 0; tries < 100; ++tries)
    if (auto schedule = drawSchedule(space, dice, draws.strategy);
        !schedule || llvm::all_of(draws.above, [&](const auto &limit) {
          return knobOf(*schedule, limit.first) > limit.second;
        }))
      return schedule;
  return std::nullopt;
}

/// Against the worker's problem.
void checkVariant(tuner::Worker &worker, const format::VariantT &variant) {
  // Lavapipe takes up to a minute to build a large register tile.
  tuner::Measurement result = worker.measure(
      variant, variant, {.effort = {}, .timeout = std::chrono::minutes(15)});
  CAPTURE(result.detail);
  CHECK(outcomeName(result.outcome) == outcomeName(tuner::Outcome::Ok));
}

/// A model that has no wanted schedule gives way to another, a few times.
void checkRandomSchedules(tuner::Worker &worker, const Profile &profile,
                          Draws draws, int modelsLeft = 25) {
  REQUIRE(modelsLeft > 0);
  Dice dice(draws.seed);
  Workspace workspace;
  const auto [kernel, scheduled] =
      drawKernel(workspace, dice, draws, worker.device());
  KernelSource source(workspace, kernel);
  KernelSource planned(workspace, scheduled);
  worker.setProblem(tuner::makeProblem(workspace, kernel));
  CAPTURE(draws.seed, kernel.summary, scheduled.summary,
          formatName(profile.format));
  for (int count = 0; count < draws.schedules; ++count) {
    ScheduleSpace space(planned.formula(), profile);
    std::optional<Schedule> schedule = drawWanted(space, dice, draws);
    if (!schedule) {
      draws.seed = dice.generator();
      return checkRandomSchedules(worker, profile, draws, modelsLeft - 1);
    }
    CAPTURE(schedule->text());
    checkVariant(worker, source.generate(*schedule, profile));
  }
}

uint64_t rounds() {
  return environmentVariable("TILEWRIGHT_FULL").empty() ? 3 : 20;
}

Profile cpuProfile() {
  Profile profile = *builtInProfile("generic-cpu");
  profile.maxGroupSize = 8;
  return profile;
}

/// A product that is sliced, or has one of its factors staged.
Draws stagedProduct(uint64_t seed, int schedules) {
  constexpr std::array knobs{"slice", "stage_vectors", "stage_rows"};
  return {
      seed, schedules, drawDeepProduct, "direct", {{knobs.at(seed % 3), 0}}};
}

/// Each family of model, and then each strategy and knob that chance might
/// miss.
void checkGpuSchedules(tuner::Worker &worker, Profile profile,
                       uint64_t firstSeed, bool isOpen = false) {
  profile = profile.keepingTo(Family::Gpu);
  // Only a real GPU's space has deep tiles.
  Profile real = profile;
  real.kind = format::DeviceKind::Gpu;
  for (uint64_t round = 0; round < rounds() / 2; ++round) {
    uint64_t seed = firstSeed + round * families.size();
    auto check = [&](const Profile &on, Draws draws) {
      draws.seed = seed++;
      draws.isOpen = isOpen;
      checkRandomSchedules(worker, on, draws);
    };
    for (size_t family = 0; family < families.size(); ++family)
      check(profile, {.storesHalves = (round + family) % 3 == 0});
    check(profile,
          {0, 1, drawDeepProduct, "group_product", {{"double_buffer", 0}}});
    check(profile, {0, 1, drawDeepProduct, "group_product", {{"split", 1}}});
    check(profile, {0, 1, drawDeepProduct, "group_product", {{"stages", 1}}});
    check(profile, {0, 1, drawThreeByThree, "group_winograd"});
    check(profile, {0, 1, drawAttention, "group_attention"});
    check(profile, {0, 1, drawDecoding, "split_attention"});
    check(profile, {0, 1, drawBytes, "group_product"});
    check(profile, {0, 2, drawBlocks});
    check(profile, {0, 1, drawRows, "team", {{"team", 4}}});
    if (!profile.subgroupFeature().empty())
      check(profile, {0, 1, drawRows, "team", {{"subgroups", 0}}});
    for (bool halves : {false, true})
      check(real,
            {0, 2, drawWideLayers, "group_product", {{"team", 1}}, halves});
    check(real, {0, 2, drawWideLayers, "group_product", {{"group_tile", 16}}});
    if (profile.matrixShapes().empty())
      continue;
    for (int count = 0; count < 3; ++count)
      check(profile, {0, 1, drawLayers, "matrix_unit", {}, true});
    check(real, {0, 2, drawWideLayers, "matrix_unit", {{"team", 1}}, true});
    check(real, {0, 2, drawWideLayers, "matrix_unit", {{"stages", 1}}, true});
    for (int count = 0; count < 2; ++count)
      check(real, {0, 2, drawWideAttention, "matrix_attention", {}, true});
  }
}

/// Each family of model, and each of a CPU's strategies, with open extents.
void checkOpenSchedules(tuner::Worker &worker, const Profile &profile,
                        uint64_t seed) {
  auto check = [&](Draws draws) {
    draws.seed = seed++;
    draws.isOpen = true;
    checkRandomSchedules(worker, profile, draws);
  };
  for (uint64_t round = 1; round < rounds(); ++round) {
    for (size_t family = 0; family < families.size(); ++family)
      check({});
    check(stagedProduct(round, 1));
    check({0, 1, drawThreeByThree, "winograd"});
    check({0, 1, drawDecoding, "split_attention"});
    check({0, 1, drawBytes});
    check({0, 1, drawBlocks});
  }
}

/// Given `restrict`, Intel's CPU runtime 2026.2 drops this kernel's last store.
void checkLastStoreIsKept(tuner::Worker &worker, const Profile &profile) {
  ModelSketch model;
  model.node("Relu", {model.node("Concat",
                                 {model.input({7, 11}), model.input({13, 11})},
                                 {{"axis", int64_t(0)}})});
  Workspace workspace;
  format::PackageT package = model.compile(workspace, {});
  KernelSource source(workspace, *package.kernels.front());
  Direct schedule(source.formula());
  schedule.vectorLoop = 0;
  schedule.vectorWidth = 8;
  schedule.tile = {20, 4};
  schedule.block = {1, 11};
  schedule.group = 32;
  schedule.peel = true;
  worker.setProblem(tuner::makeProblem(workspace, *package.kernels.front()));
  checkVariant(worker, source.generate(schedule, profile));
}

/// In each instruction set that this processor has.
void checkHostSchedules(tuner::Worker &worker) {
  uint64_t seed = 7000;
  for (const std::string &name : builtInProfileNames()) {
    Profile profile = *builtInProfile(name);
    if (!profile.isHost() ||
        !llvm::all_of(profile.features, [&](const auto &set) {
          return worker.device().has(set);
        }))
      continue;
    CAPTURE(name);
    checkOpenSchedules(worker, profile, 2 * seed);
    for (uint64_t count = 0; count < rounds() * families.size() / 2; ++count)
      checkRandomSchedules(worker, profile,
                           {.seed = seed++, .storesHalves = count % 4 == 0});
    checkRandomSchedules(worker, profile, stagedProduct(seed++, 2));
    checkRandomSchedules(worker, profile,
                         {seed++, 2, drawThreeByThree, "winograd"});
    checkRandomSchedules(
        worker, profile,
        {seed++, 2, drawDeepProduct, "direct", {{"widen", 0}}, true});
  }
  // Some instruction set is always there, so the loop has checked something.
  REQUIRE(seed > 7000);
}

/// Sets an environment variable until the end of the scope.
class Setting {
public:
  Setting(const char *name, const std::string &value)
      : name(name), before(environmentVariable(name)) {
    ::setenv(name, value.c_str(), 1);
  }
  ~Setting() {
    before.empty() ? ::unsetenv(name) : ::setenv(name, before.c_str(), 1);
  }
  Setting(const Setting &) = delete;
  Setting &operator=(const Setting &) = delete;

private:
  const char *name;
  std::string before;
};

/// Runs `check` on Oclgrind, which must have no complaint.
void underOclgrind(llvm::function_ref<void(tuner::Worker &)> check) {
  TemporaryFolder folder;
  std::ofstream(folder.path() / "oclgrind.icd") << OCLGRIND_DRIVER << '\n';
  std::filesystem::path log = folder.path() / "log";
  Setting vendors("OCL_ICD_VENDORS", folder.path());
  Setting logging("OCLGRIND_LOG", log);
  // Its check of uninitialised values does not know all that the optimiser
  // emits.
  Setting unoptimised("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable");
  Setting races("OCLGRIND_DATA_RACES", "1");
  Setting sameValueRaces("OCLGRIND_UNIFORM_WRITES", "1");
  Setting uninitialised("OCLGRIND_UNINITIALIZED", "1");
  {
    tuner::Worker worker("oclgrind");
    check(worker);
  }
  std::ifstream stream(log);
  REQUIRE(stream.is_open());
  std::string complaints(std::istreambuf_iterator<char>(stream), {});
  INFO(complaints.substr(0, 2000));
  CHECK(complaints.empty());
}

} // namespace

TEST_CASE("random schedules match the reference") {
  tuner::Worker worker("");
  for (uint64_t seed = 0; seed < rounds() * families.size(); ++seed)
    checkRandomSchedules(worker, cpuProfile(), {seed, 2});
}

TEST_CASE("sliced and staged products match the reference") {
  tuner::Worker worker("");
  for (uint64_t seed = 0; seed < 2 * rounds(); ++seed)
    checkRandomSchedules(worker, cpuProfile(), stagedProduct(seed, 2));
  checkRandomSchedules(
      worker, cpuProfile(),
      {0,
       3,
       drawNestedProduct,
       "direct",
       {{"slice", 1}, {"stage_vectors", 0}, {"stage_rows", 0}}});
}

TEST_CASE("products of words and split attentions match the reference") {
  tuner::Worker worker("");
  for (uint64_t seed = 0; seed < 2 * rounds(); ++seed) {
    checkRandomSchedules(worker, cpuProfile(), {seed, 1, drawBytes});
    checkRandomSchedules(worker, cpuProfile(), {seed, 1, drawBlocks});
    checkRandomSchedules(worker, cpuProfile(),
                         {seed, 1, drawDecoding, "split_attention"});
  }
}

// The end-to-end tests run this on each driver.
TEST_CASE("random schedules match the reference in each format", "[.driver]") {
  tuner::Worker worker("");
  if (worker.device().isHost())
    return checkHostSchedules(worker);
  Profile profile = profileOf(worker.device());
  checkLastStoreIsKept(worker, profile);
  for (format::CodeFormat code : format::EnumValuesCodeFormat())
    if (profile.accepts(code))
      for (bool isOpen : {false, true})
        checkGpuSchedules(worker, profile.emitting(code),
                          1000 * (2 + int(code)), isOpen);
}

TEST_CASE("random schedules are clean under Oclgrind") {
  underOclgrind([](tuner::Worker &worker) {
    for (uint64_t seed = 1000; seed < 1000 + rounds() * families.size(); ++seed)
      checkRandomSchedules(worker, cpuProfile(), {seed});
    for (uint64_t seed = 1000; seed < 1000 + rounds(); ++seed)
      checkRandomSchedules(worker, cpuProfile(), stagedProduct(seed, 1));
  });
}

TEST_CASE("random GPU schedules are clean under Oclgrind") {
  underOclgrind([](tuner::Worker &worker) {
    checkGpuSchedules(worker, profileOf(worker.device()), 5000);
  });
}

TEST_CASE("random GPU schedules are clean under Oclgrind with small limits") {
  Setting items("OCLGRIND_MAX_WGSIZE", "64");
  Setting memory("OCLGRIND_LOCAL_MEM_SIZE", "16384");
  underOclgrind([](tuner::Worker &worker) {
    REQUIRE(worker.device().maxGroupSize == 64);
    REQUIRE(worker.device().localMemoryBytes == 16384);
    checkGpuSchedules(worker, profileOf(worker.device()), 6000);
  });
}

TEST_CASE(
    "schedules for open extents are clean under Oclgrind at other sizes") {
  underOclgrind([](tuner::Worker &worker) {
    checkOpenSchedules(worker, cpuProfile(), 8000);
  });
}

TEST_CASE("GPU schedules for open extents are clean under Oclgrind") {
  underOclgrind([](tuner::Worker &worker) {
    checkGpuSchedules(worker, profileOf(worker.device()), 9000, true);
  });
}
