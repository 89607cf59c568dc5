// Winners in the whole model. A variant here either dawdles or does not, which
// no noise can hide.

#include "runtime/Package/Package.h"
#include "test/unit/tuner/Duel.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;

namespace {

/// Alone, a kernel gets inputs from 10 up. In the model they are under 5.
constexpr const char *alone = "x[i] > 5";
constexpr const char *inModel = "x[i] < 5";

/// When each of a kernel's two variants dawdles.
struct Habits {
  std::string standard;
  std::string challenger;
};

std::string dawdlingIf(const std::string &habit) {
  return "if (" + habit +
         ") for (volatile int n = 0; n < 1000000; ++n) {} y[i] = x[i] * w[i]";
}

struct Fixture {
  Progress tune(const std::array<Habits, 2> &habits) {
    const Package package = Package::open(sample.write());
    TuningOptions options;
    options.budget = std::chrono::hours(1);
    options.database = database;
    options.weights = package.weights();
    return holdContests(package.table(), worker, options,
                        [&](Laboratory &lab, std::size_t kernel) {
                          return std::make_unique<Duel>(
                              lab, kernel,
                              dawdlingIf(habits.at(kernel).standard),
                              dawdlingIf(habits.at(kernel).challenger));
                        });
  }

  std::string winnerOf(std::size_t kernel) {
    return DatabaseReader(database)
        .winners(worker.device().identity, sample.table.kernels[kernel]->key)
        .at(0)
        .variant.schedule;
  }

  SamplePackage sample;
  std::filesystem::path database = sample.folder.path() / "tuning.db";
  Worker worker{"opencl:0"};
};

} // namespace

TEST_CASE_METHOD(Fixture,
                 "a winner that is slower in the model loses its place") {
  const Progress progress = tune({{{alone, inModel}, {"true", "false"}}});
  CHECK(progress.confirmation.obstacle.empty());
  CHECK(progress.confirmation.overturned == 1);
  CHECK(progress.confirmation.secondsAfter <
        progress.confirmation.secondsBefore);
  CHECK(winnerOf(0) == "standard");
  CHECK(winnerOf(1) == "challenger");
}

TEST_CASE_METHOD(Fixture, "a model with no winner is not timed") {
  const Progress progress = tune({{{"false", "true"}, {"false", "true"}}});
  CHECK(progress.confirmation.obstacle.empty());
  CHECK(progress.confirmation.secondsBefore == 0);
  CHECK(winnerOf(0) == "standard");
}
