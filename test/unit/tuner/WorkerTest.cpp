// Real workers, given candidates that go wrong in each way. Every failure is an
// outcome, and the next candidate is measured as if nothing had happened.

#include "tuner/Measure/Worker.h"
#include "runtime/Base/UserFolders.h"
#include "runtime/System/Process.h"
#include "test/unit/Samples.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;
using namespace std::chrono_literals;

namespace {

constexpr const char *endlessLoop =
    "while (((volatile global float *)x)[0] != 0) {}";

/// Only on a CPU can a kernel hang or crash harmlessly.
std::string cpuAddress() {
  for (int number = 0;; ++number)
    if (const Worker worker("opencl:" + std::to_string(number));
        worker.device().kind == format::DeviceKind::Cpu)
      return worker.device().address;
}

struct Fixture {
  Fixture() { expect({10, 40, 90, 160}); }

  void expect(const Floats &output) {
    worker.setProblem(std::make_shared<Problem>(
        Problem{kernel,
                {bytesOf(Floats{10, 20, 30, 40}), bytesOf(Floats{1, 2, 3, 4}),
                 bytesOf(output)},
                1024}));
  }

  Measurement measure(const format::VariantT &candidate) {
    return worker.measure(candidate, right, options);
  }

  /// The detail of the outcome that the statement must have.
  std::string detailOf(Outcome outcome, const std::string &statement) {
    const Measurement result = measure(makeVariant(kernel, statement));
    INFO(statement << ": " << result.detail);
    CHECK(outcomeName(result.outcome) == outcomeName(outcome));
    return result.detail;
  }

  Worker worker{cpuAddress()};
  format::KernelT kernel = makeKernel("multiply");
  format::VariantT right = makeVariant(kernel, "y[i] = x[i] * w[i]");
  TimingOptions options{.effort = 5ms};
};

} // namespace

TEST_CASE("a worker for a missing device throws") {
  CHECK_THAT(
      messageOf(Fault::Device, [] { const Worker worker("no such card"); }),
      ContainsSubstring("no such card"));
}

TEST_CASE_METHOD(Fixture, "a right candidate is timed, whatever its packing") {
  CHECK_FALSE(worker.device().identity.name.empty());
  format::VariantT reversed = makeVariant(kernel, "y[i] = x[i] * w[3 - i]");
  reverseConstant(reversed);

  const Measurement result = measure(reversed);
  CHECK(result.outcome == Outcome::Ok);
  CHECK(result.seconds > 0);
  CHECK(result.rivalSeconds > 0);
  CHECK(result.ratio > 0);
}

TEST_CASE_METHOD(Fixture, "a variant that passed is checked on a new problem") {
  CHECK(measure(right).outcome == Outcome::Ok);
  expect({10, 40, 91, 160});
  CHECK(measure(right).detail ==
        "element 2 of operand 2 is 90, but should be 91");
}

TEST_CASE_METHOD(Fixture, "each kind of wrong result is caught") {
  // The right result is now in the output's memory.
  CHECK(measure(right).outcome == Outcome::Ok);
  for (const auto &[statement, complaint] : {
           std::pair("if (i < 3) y[i] = x[i] * w[i]", "element 3"),
           std::pair("y[i] = x[i] * w[i] + 0 * x[i + 1]", "element 3"),
           std::pair("y[i] = x[i] * w[i]; y[4] = 0", "past the end"),
           std::pair("y[i] = x[i] * w[i]; y[-1] = 0", "before the start"),
           std::pair("y[i] = x[i] * w[i]; x[i] = 0", "an input"),
       })
    CHECK_THAT(detailOf(Outcome::WrongResult, statement),
               ContainsSubstring(complaint));
  CHECK(measure(right).outcome == Outcome::Ok);
}

TEST_CASE_METHOD(Fixture, "a candidate that cannot be built says why") {
  CHECK_THAT(detailOf(Outcome::BuildFailed, "y[i] = undeclared"),
             ContainsSubstring("undeclared"));
  format::VariantT huge = right;
  huge.launches[0]->group_size = {worker.device().maxGroupSize, 2, 1};
  CHECK_THAT(measure(huge).detail, ContainsSubstring("work-group"));
  CHECK(measure(right).outcome == Outcome::Ok);
}

TEST_CASE_METHOD(Fixture, "the search survives a hang and a crash") {
  // A new worker's first build is slow, and would use up the time.
  CHECK(measure(right).outcome == Outcome::Ok);
  options.timeout = 1s;
  detailOf(Outcome::Timeout, endlessLoop);
  options.timeout = 60s;
  CHECK_THAT(detailOf(Outcome::Crashed, "y[(long)1 << 50] = 0"),
             ContainsSubstring(TILEWRIGHT_DEATH));
  CHECK(measure(right).outcome == Outcome::Ok);
}

TEST_CASE_METHOD(Fixture,
                 "candidates that are built ahead keep their own outcomes") {
  const std::array<std::pair<const char *, Outcome>, 6> cases{{
      {"y[i] = w[i] * x[i]", Outcome::Ok},
      {"y[i] = undeclared", Outcome::BuildFailed},
      {"y[i] = x[i]", Outcome::WrongResult},
      {"y[i] = x[i] * w[i] + 0", Outcome::Ok},
      {"y[(long)1 << 50] = 0", Outcome::Crashed},
      {"y[i] = 1 * x[i] * w[i]", Outcome::Ok},
  }};
  Batch batch{&kernel};
  for (const auto &[statement, outcome] : cases)
    batch.variants.push_back(makeVariant(kernel, statement));
  CHECK(worker.buildsAtOnce() == 1);
  CHECK(measure(right).outcome == Outcome::Ok);
  // The second time, the worker and a builder have both been replaced.
  for (int round = 0; round < 2; ++round) {
    worker.prebuild({&batch, 1});
    for (const auto &[statement, outcome] : cases)
      detailOf(outcome, statement);
  }
}

TEST_CASE("a worker leaves nothing in the user's cache or temporary folder") {
  // Other tests leave their locks there.
  remove_all(cacheFolder().parent_path());
  const TemporaryFolder folder;
  const std::string before = environmentVariable(TemporaryFolder::variable);
  setEnvironmentVariable(TemporaryFolder::variable, folder.path().string());
  {
    Fixture fixture;
    CHECK(fixture.measure(fixture.right).outcome == Outcome::Ok);
    const Batch batch{&fixture.kernel, {fixture.right, fixture.right}};
    fixture.worker.prebuild({&batch, 1});
    // A folder for the worker, and one for each builder.
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()),
                        {}) == (fixture.worker.buildsAtOnce() > 1 ? 3 : 1));
  }
  setEnvironmentVariable(TemporaryFolder::variable, before);
  CHECK(is_empty(folder.path()));
  CHECK_FALSE(exists(cacheFolder().parent_path()));
}

TEST_CASE_METHOD(Fixture, "an open kernel is measured at its typical sizes") {
  kernel.typical = {4};
  expect({10, 40, 90, 160});
  // The code reads its sizes where it would read w.
  format::VariantT open =
      makeVariant(kernel, "if (i < as_int(w[0])) y[i] = x[i] * (float)(i + 1)");
  format::OperandT &sizes =
      *open.scratch.emplace_back(std::make_unique<format::OperandT>());
  sizes.type = format::ElementType::I32;
  sizes.elements = 1;
  sizes.role = format::Role::Sizes;
  open.launches[0]->arguments = {0, 3, 2};
  CHECK(outcomeName(measure(open).outcome) == outcomeName(Outcome::Ok));
}
