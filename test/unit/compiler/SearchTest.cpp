// The search's parts, with made-up timings in place of a device.

#include "tuner/Search/Search.h"
#include "compiler/Strategies/Direct/Direct.h"
#include "test/unit/Catch.h"
#include "test/unit/compiler/ModelSketch.h"
#include "test/unit/compiler/RandomSchedules.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;
using namespace mlir::tw;

namespace {

struct MatMul {
  explicit MatMul(int64_t rows, const char *target = "host-avx512")
      : package(compile(rows)), source(workspace, *package.kernels.front()),
        profile(*builtInProfile(target)), space(source.formula(), profile) {}

  format::PackageT compile(int64_t rows) {
    ModelSketch model;
    model.node("MatMul", {model.input({rows, 192}), model.weight({192, 384})});
    return model.compile(workspace);
  }

  /// A device on which one kind of tile is twice as fast as the estimate
  /// thinks.
  static bool isFavoured(const Schedule &s) {
    return static_cast<const Direct &>(*s).tile[0] <= 4;
  }
  double timeOf(const Schedule &s) const {
    return space.whole().estimate(s) * (isFavoured(s) ? 0.5 : 1);
  }

  /// Returns how many of the trials were of that kind.
  int search(Experience &experience, int turns) const {
    auto strategy =
        makeLearnedSearch(space, source, profile, experience, space.roots(), 0);
    int favoured = 0;
    for (int turn = 0; turn < turns; ++turn)
      for (const Schedule &schedule : strategy->propose(3)) {
        strategy->learn(schedule, timeOf(schedule));
        favoured += isFavoured(schedule) ? 1 : 0;
      }
    return favoured;
  }

  Workspace workspace;
  format::PackageT package;
  KernelSource source;
  Profile profile;
  PrunedSpace space;
};

} // namespace

TEST_CASE("every search proposes new schedules of a large pruned space") {
  const MatMul product(128, GENERATE("host-avx512", "nvidia"));
  Experience experience;
  for (const auto &[strategy, count] : std::array{
           std::pair(makeExhaustiveSearch(product.space), 1000),
           std::pair(makeRandomSearch(product.space, 1), 30),
           std::pair(makeLearnedSearch(product.space, product.source,
                                       product.profile, experience, {}, 1),
                     30)}) {
    ScheduleSet all{product.space.roots().front()};
    strategy->settle(*all.begin());
    while (std::ssize(all) < count) {
      const std::vector<Schedule> some = strategy->propose(3);
      REQUIRE(some.size() == 3);
      for (const Schedule &schedule : some) {
        REQUIRE(all.insert(schedule).second);
        REQUIRE(product.space.whole().contains(schedule));
      }
    }
  }
}

TEST_CASE(
    "what the estimate gets wrong is learned, and carries to another kernel") {
  const MatMul first(128);
  const MatMul second(200);
  Experience none;
  CHECK(second.search(none, 1) == 0);
  Experience experience;
  CHECK(first.search(experience, 30) > 30);
  CHECK(second.search(experience, 1) == 3);
}

TEST_CASE("a schedule that gained elsewhere is tried first") {
  const MatMul product(196);
  std::mt19937_64 generator(1);
  const Schedule winner = product.space.draw(generator);
  const auto firstWith = [&](double score) {
    Experience experience;
    const auto strategy =
        makeLearnedSearch(product.space, product.source, product.profile,
                          experience, product.space.roots(), 0);
    strategy->suggest(winner, score);
    return strategy->propose(1).front();
  };
  CHECK(firstWith(0.4) == winner);
  CHECK(firstWith(1) != winner);
}

TEST_CASE("a shape that other kernels have tried is explored less") {
  const MatMul product(196);
  Experience experience;
  std::set<size_t> shapes;
  for (int kernel = 0; kernel < 3; ++kernel) {
    const auto strategy =
        makeLearnedSearch(product.space, product.source, product.profile,
                          experience, product.space.roots(), 0);
    const size_t explored = strategy->propose(2).back()->shape();
    CHECK(shapes.insert(explored).second);
    experience.shapeTrials[explored] = 100;
  }
}

TEST_CASE("a search on a CPU starts with the CPU's own schedules") {
  const MatMul product(196, "generic-cpu");
  const auto isForeign = [](const Schedule &s) {
    return s->name() != "direct";
  };
  REQUIRE(std::ranges::any_of(product.space.roots(), isForeign));
  Experience experience;
  for (const auto &strategy : std::array{
           makeExhaustiveSearch(product.space),
           makeLearnedSearch(product.space, product.source, product.profile,
                             experience, product.space.roots(), 0)})
    CHECK(std::ranges::none_of(strategy->propose(9), isForeign));
}

TEST_CASE("a few schedules cover every choice") {
  using Choices = std::vector<const char *>;
  const std::string target = GENERATE("host-avx512", "nvidia");
  const Choices choices =
      target == "nvidia"
          ? Choices{"group_tile", "double_buffer", "team", "split", "prefetch"}
          : Choices{"pack", "prefetch", "stage_rows"};
  const MatMul product(196, target.c_str());
  const auto strategy = makeCoverageSearch(product.space);
  const std::vector<Schedule> schedules = strategy->propose(100);
  CHECK(schedules.size() < 25);
  CHECK(strategy->propose(1).empty());
  std::string all;
  for (const Schedule &schedule : schedules)
    all += schedule.text();
  for (const char *choice : choices) {
    CAPTURE(target, choice);
    CHECK(all.find(choice) != std::string::npos);
  }
}

TEST_CASE("a schedule that fails covers nothing, but is not tried for ever") {
  const MatMul product(196, "nvidia");
  const auto strategy = makeCoverageSearch(product.space);
  int splits = 0;
  for (std::vector<Schedule> next; !(next = strategy->propose(1)).empty();) {
    const bool fails =
        next[0]->name() == "group_product" && knobOf(next[0], "split") > 1;
    splits += fails ? 1 : 0;
    strategy->learn(next[0], fails ? std::nullopt : std::optional(1.0));
  }
  CHECK(splits == 3);
}

TEST_CASE("summaries are as far apart as their extents") {
  CHECK(octavesApart("contract 8x16 over 3", "contract 16x4 over 3") == 3);
  for (const char *other :
       {"reduce 8x16 over 3", "contract 8x16", "contract 8x16 over 3x3", ""})
    CHECK(std::isinf(octavesApart("contract 8x16 over 3", other)));
}
