// Winners in the whole model. A variant here either dawdles or does not, which
// no noise can hide.

#include "runtime/Package/Package.h"
#include "test/unit/Samples.h"
#include "tuner/Contest/Budget.h"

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

class Duel final : public Contest {
public:
  Duel(Laboratory &lab, std::size_t kernel, Habits habits)
      : Contest(lab, kernel), habits(std::move(habits)) {}

  double estimatedCost() const override { return 1; }

private:
  format::VariantT make(const std::string &name,
                        const std::string &habit) const {
    format::VariantT variant =
        makeVariant(kernel, "if (" + habit +
                                ") for (volatile int n = 0; n < 1000000; ++n) "
                                "{} y[i] = x[i] * w[i]");
    variant.schedule = name;
    seal(variant);
    return variant;
  }

  format::VariantT makeStandard() override {
    return make("standard", habits.standard);
  }

  void start() override {
    const Problem sample{kernel,
                         {bytesOf(Floats{10, 20, 30, 40}),
                          bytesOf(Floats{1, 2, 3, 4}),
                          bytesOf(Floats{10, 40, 90, 160})}};
    open(measureStandard(makeStandard(), std::make_shared<Problem>(sample)),
         "");
  }

  std::vector<format::VariantT> propose(std::size_t /*count*/) override {
    if (tried.contains("challenger"))
      return {};
    return {make("challenger", habits.challenger)};
  }

  Habits habits;
};

struct Fixture {
  Progress tune(const std::array<Habits, 2> &habits) {
    const Package package = Package::open(sample.write());
    TuningOptions options;
    options.budget = std::chrono::hours(1);
    options.database = database;
    options.weights = package.weights();
    return holdContests(package.table(), worker, options,
                        [&](Laboratory &lab, std::size_t kernel) {
                          return std::make_unique<Duel>(lab, kernel,
                                                        habits.at(kernel));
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
