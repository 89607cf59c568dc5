// What every strategy owes its interface, and the text of schedules.

#include "test/unit/Catch.h"
#include "test/unit/compiler/RandomSchedules.h"

#include "compiler/Package/KernelSource.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace mlir::tw;

namespace {

/// The strategy's best by the estimate, and a few random ones.
Schedules startsOf(const Schedule &strategy, const ScheduleSpace &space,
                   Dice &dice) {
  Schedules starts = space.best(strategy->candidates(space, 1), 1);
  for (int count = 0; count < 5; ++count)
    if (auto drawn = drawSchedule(space, dice, strategy->name()))
      starts.push_back(*drawn);
  return starts;
}

} // namespace

TEST_CASE("every strategy turns each of its knobs, and reads its own text") {
  std::set<std::string> unturned;
  for (const Schedule &blank : allStrategies())
    for (const Knob &knob : blank.knobs()) {
      CAPTURE(blank.text());
      CHECK(!knob.isTurned());
      unturned.insert((blank->name() + "." + knob.name).str());
    }
  Profile gpu =
      builtInProfile("nvidia")->emitting(format::CodeFormat::VulkanSpirv);
  gpu.features.insert("cooperativeMatrix16x16x16");
  uint64_t seed = 0;
  for (const Profile &profile : {*builtInProfile("generic-cpu"), gpu})
    for (Draw draw : {drawThreeByThree, drawThreeByThree, drawDeepProduct,
                      drawAttention, drawRows, drawScatter, drawScatter,
                      drawScatter, drawLayers, drawWideLayers, drawWideLayers,
                      drawWideLayers, drawDecoding, drawWideAttention}) {
      Dice dice(seed++);
      ModelSketch model;
      draw(model, dice);
      Workspace workspace;
      format::PackageT package =
          model.compile(workspace, {.storesHalves = draw == drawWideLayers ||
                                                    draw == drawWideAttention});
      for (const auto &kernel : package.kernels) {
        KernelSource source(workspace, *kernel);
        ScheduleSpace space(source.formula(), profile);
        for (const Schedule &blank : allStrategies())
          for (const Schedule &start : startsOf(blank, space, dice))
            for (const Schedule &schedule : start->changes(space)) {
              if (!space.contains(schedule))
                continue;
              CAPTURE(schedule.text());
              REQUIRE(Schedule::parse(schedule.text()) == schedule);
              REQUIRE(space.contains(*Schedule::parse(schedule.text())));
              REQUIRE(std::isfinite(space.estimate(schedule)));
              for (const Knob &knob : schedule.knobs())
                if (knob.isTurned())
                  unturned.erase((schedule->name() + "." + knob.name).str());
            }
      }
    }
  CAPTURE(unturned);
  CHECK(unturned.empty());
}

TEST_CASE("crossing takes the outer knobs from one schedule") {
  ModelSketch model;
  model.node("MatMul", {model.input({64, 32}), model.weight({32, 64})});
  Workspace workspace;
  format::PackageT package = model.compile(workspace);
  KernelSource source(workspace, *package.kernels.front());
  Profile profile = *builtInProfile("generic-gpu");
  CHECK(ScheduleSpace(source.formula(), profile)
            .crossed(*Schedule::parse("team<group = 64, team = 4>"),
                     *Schedule::parse("team<group = 8, team = 8, split = 2>"))
            .text() == "team<group = 8, team = 4, split = 2>");
}

TEST_CASE("the flat schedules of released files name their strategy") {
  const std::string plain = "tile = [1, 1, 1], block = [1, 1], "
                            "order = [0, 1, 2], task_order = [0, 1], ";
  const auto &[flat, expected] = GENERATE_COPY(table<std::string, std::string>({
      {"vector_loop = 1, vector_width = 8, tile = [6, 16, 4], block = [11, 1], "
       "order = [0, 1, 2], task_order = [1, 0], pack = true, slice = 64",
       "direct<vector_loop = 1, vector_width = 8, tile = [6, 16, 4], "
       "block = [11, 1], order = [0, 1, 2], task_order = [1, 0], pack = true, "
       "slice = 64>"},
      {"vector_loop = -1, vector_width = 1, tile = [], block = [], order = [], "
       "task_order = []",
       "direct<>"},
      {"vector_loop = 2, vector_width = 8, tile = [1, 6, 16, 1, 1, 4], "
       "block = [1, 3, 2], order = [0, 1, 2, 3, 4, 5], task_order = [0, 1, 2], "
       "pack = true, prefetch = true, winograd = 4",
       "winograd<side = 4, vector_width = 8, tile = [6, 16], block = [3, 2], "
       "unroll = 4, prefetch = true>"},
      {"vector_loop = -1, vector_width = 4, " + plain +
           "group = 64, team = 64, subgroups = true",
       "team<vector_width = 4, group = 64, team = 64, subgroups = true>"},
      {"vector_loop = 1, vector_width = 4, " + plain +
           "group = 16, group_tile = [16, 16, 8], item_tile = [4, 4, 1], "
           "team = 2, split = 2",
       "group_product<vector_width = 4, group = 16, group_tile = [16, 16, 8], "
       "item_tile = [4, 4, 1], vector_loop = 1, team = 2, split = 2>"},
      {"vector_loop = 1, vector_width = 4, " + plain +
           "group = 32, group_tile = [16, 16, 32], item_tile = [16, 16, 16], "
           "matrix = [16, 16, 16]",
       "matrix_unit<vector_width = 4, group = 32, group_tile = [16, 16, 32], "
       "item_tile = [16, 16, 16], vector_loop = 1, matrix = [16, 16, 16]>"},
      {"vector_loop = 1, vector_width = 4, " + plain +
           "group = 16, pack = true, winograd = 2, group_tile = [16, 16, 8], "
           "item_tile = [4, 4, 1]",
       "group_winograd<vector_width = 4, group = 16, group_tile = [16, 16, 8], "
       "item_tile = [4, 4, 1], vector_loop = 1, side = 2>"},
      {"vector_loop = -1, vector_width = 4, " + plain +
           "group = 32, group_tile = [16, 16, 8, 64], item_tile = [2, 4, 2]",
       "group_attention<vector_width = 4, group = 32, "
       "group_tile = [16, 16, 8, 64], item_tile = [2, 4, 2]>"},
  }));
  std::string complaint;
  std::optional<Schedule> schedule =
      Schedule::parse("#tw.schedule<" + flat + ">", &complaint);
  CHECK((schedule ? schedule->text() : complaint) == expected);
}

TEST_CASE("damaged text is no schedule") {
  CHECK(!Schedule::parse(GENERATE(
      "", "direct", "direct<", "direct<group>", "direct<group = >",
      "direct<tile = [1, >", "direct<tile = [1]> and more", "direct<group = 0>",
      "direct<group = [1, 2]>", "direct<group = 99999999999999999999>",
      "direct<pack = 2>", "direct<team = 2>", "other<>")));
}
