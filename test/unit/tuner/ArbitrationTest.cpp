// A contest whose problem has only a sample of the answer. The sample here is
// empty, so it misses every fault.

#include "runtime/Package/Package.h"
#include "test/unit/tuner/Duel.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;

namespace {

constexpr const char *right = "y[i] = x[i] * w[i]";
constexpr const char *wrong = "y[i] = x[i] * w[i] + (i == 3)";

class Dispute final : public Duel {
public:
  using Duel::Duel;

private:
  std::shared_ptr<Problem> openingProblem() override {
    format::ExampleT example;
    example.inputs.push_back(std::make_unique<format::DrawT>());
    example.inputs.push_back(std::make_unique<format::DrawT>());
    example.outputs.push_back(std::make_unique<format::ExpectationT>());
    return std::make_shared<Problem>(Problem{
        .kernel = kernel, .example = example, .standard = makeStandard()});
  }
};

/// The schedules that were found wrong.
std::set<std::string> settle(const char *standard, const char *challenger) {
  SamplePackage sample;
  const Package package = Package::open(sample.write());
  const format::KernelT &kernel = *package.table().kernels.front();
  Worker worker("opencl:0");
  TuningOptions options;
  options.budget = std::chrono::hours(1);
  options.database = sample.folder.path() / "tuning.db";
  options.weights = package.weights();
  options.kernels = {kernel.name};
  const Progress progress = holdContests(
      package.table(), worker, options,
      [&](Laboratory &lab, std::size_t number) {
        return std::make_unique<Dispute>(lab, number, standard, challenger);
      });
  std::set<std::string> blamed;
  for (const Trial &trial : DatabaseWriter(options.database)
                                .trials(worker.device().identity, kernel, 0))
    if (trial.outcome == Outcome::WrongResult)
      blamed.insert(trial.schedule);
  CHECK(progress.failures.size() == blamed.count("standard"));
  return blamed;
}

} // namespace

TEST_CASE("the whole answer decides which of two variants is wrong") {
  CHECK(settle(wrong, right) == std::set<std::string>{"standard"});
  CHECK(settle(right, wrong) == std::set<std::string>{"challenger"});
}

TEST_CASE("a standard that skips an element never becomes the answer") {
  constexpr const char *skipping = "if (i < 3) y[i] = x[i] * w[i]";
  CHECK(settle(skipping, skipping) == std::set<std::string>{"standard"});
}
