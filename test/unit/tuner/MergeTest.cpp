// Joining tuning databases.

#include "tuner/Database/Merge.h"
#include "runtime/Database/DatabaseReader.h"
#include "test/unit/Samples.h"
#include "tuner/Database/DatabaseWriter.h"

#include <algorithm>

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;
namespace fs = std::filesystem;

namespace {

struct Fixture {
  /// Adds a database in which `trial` is the winner.
  void add(const Trial &trial) {
    format::VariantT variant = makeVariant(kernel, trial.schedule);
    variant.generator = trial.generator;
    seal(variant);
    DatabaseWriter writer(inputs.emplace_back(folder.path() / trial.schedule));
    writer.addTrial(makeIdentity(trial.schedule), makeKernel("other"), trial);
    writer.addTrial(device, kernel, trial);
    writer.setWinner(device, kernel, variant, trial);
  }

  std::string winners() const {
    std::string schedules;
    for (const Winner &winner :
         DatabaseReader(output).winners(device, kernel.key))
      schedules += winner.variant.schedule + " ";
    return schedules;
  }

  TemporaryFolder folder;
  fs::path output = folder.path() / "merged.db";
  std::vector<fs::path> inputs;
  format::DeviceIdentityT device = makeIdentity("card");
  format::KernelT kernel = makeKernel("scale");
};

} // namespace

TEST_CASE_METHOD(Fixture,
                 "the best winner stays, in any order and merged again") {
  add({"best", 2, Outcome::Ok, "", 6, 12});
  SECTION("a faster day") { add({"lucky", 2, Outcome::Ok, "", 5, 8}); }
  SECTION("an easier baseline") {
    add({"easy", 2, Outcome::Ok, "", 9, 90, "slow"});
  }
  SECTION("an older generator") { add({"old", 1, Outcome::Ok, "", 1, 12}); }
  add({"plain", 2, Outcome::Ok, "", 10, 10});
  std::ranges::sort(inputs);
  do {
    fs::remove(output);
    mergeDatabases(inputs, output);
    mergeDatabases(std::array{inputs.back(), output}, output);
    CHECK(winners() == "best ");
    DatabaseWriter merged(output);
    CHECK(merged.trials(device, kernel).size() == 3);
    CHECK(merged.trials(makeIdentity("plain"), makeKernel("other")).size() ==
          1);
  } while (std::ranges::next_permutation(inputs).found);
}

TEST_CASE_METHOD(
    Fixture, "each baseline keeps its winner, unless the default's is faster") {
  add({"first", 2, Outcome::Ok, "", 9, 90, "a"});
  add({"second", 2, Outcome::Ok, "", 5, 50, "b"});
  add({"third", 2, Outcome::Ok, "", 6, 50, "b"});
  mergeDatabases(inputs, output);
  CHECK(winners() == "first second ");
  add({"general", 2, Outcome::Ok, "", 7, 10});
  mergeDatabases(inputs, output);
  CHECK(winners() == "general second ");
}

TEST_CASE_METHOD(Fixture, "later evidence counts, in whatever order it comes") {
  add({"first", 2, Outcome::Ok, "", 5, 10});
  add({"plain", 2, Outcome::Ok, "", 10, 10});
  Trial later{"first", 2};
  std::string expected = "second ";
  SECTION("a winner computes wrongly") { later.outcome = Outcome::WrongResult; }
  SECTION("a winner was only lucky") {
    later = {"first", 2, Outcome::Ok, "", 11, 10};
  }
  SECTION("a baseline is faster than was thought") {
    later = {"slow", 2, Outcome::Ok, "", 20, 20, "slow"};
    expected = "first special ";
  }
  DatabaseWriter(inputs.back()).addTrial(device, kernel, later);
  sqlite::Connection(inputs.back(), sqlite::Access::Create, {})
      .runScript("UPDATE trials SET recorded = recorded + 100");
  add({"second", 2, Outcome::Ok, "", 7, 10});
  add({"special", 2, Outcome::Ok, "", 9, 90, "slow"});
  std::ranges::sort(inputs);
  do {
    fs::remove(output);
    for (const fs::path &input : inputs)
      mergeDatabases(std::array{input}, output);
    CHECK(winners() == expected);
  } while (std::ranges::next_permutation(inputs).found);
}

TEST_CASE_METHOD(Fixture, "a schedule that has computed wrongly never wins") {
  add({"plain", 2, Outcome::Ok, "", 10, 10});
  DatabaseWriter(inputs.back())
      .addTrial(device, kernel, {"racy", 2, Outcome::WrongResult});
  sqlite::Connection(inputs.back(), sqlite::Access::Create, {})
      .runScript("UPDATE trials SET recorded = recorded - 100");
  add({"racy", 2, Outcome::Ok, "", 5, 10});
  mergeDatabases(inputs, output);
  CHECK(winners() == "plain ");
}

TEST_CASE_METHOD(Fixture, "merging nothing leaves a tuner's winner in place") {
  add({"first", 2, Outcome::Ok, "", 70, 100});
  add({"second", 2, Outcome::Ok, "", 72, 100});
  mergeDatabases(inputs, output);
  DatabaseWriter(output).setWinner(device, kernel,
                                   makeVariant(kernel, "latest"),
                                   {"latest", 2, Outcome::Ok, "", 78, 100});
  mergeDatabases({}, output);
  CHECK(winners() == "latest ");
}

TEST_CASE_METHOD(Fixture, "a bad input leaves the output as it was") {
  add({"good", 2, Outcome::Ok, "", 6, 12});
  add({"bad", 2, Outcome::Ok, "", 5, 12});
  SECTION("missing") { fs::remove(inputs.back()); }
  SECTION("a garbled record") {
    sqlite::Connection(inputs.back(), sqlite::Access::Create, {})
        .runScript("UPDATE winners SET variant = substr(variant, 1, 99)");
  }
  CHECK_THAT(messageOf(Fault::Input, [&] { mergeDatabases(inputs, output); }),
             ContainsSubstring(inputs.back().string()));
  CHECK_FALSE(fs::exists(output));
  DatabaseWriter existing(output);
  CHECK_THROWS_AS(mergeDatabases(inputs, output), Error);
  CHECK(existing.trials(device, kernel).empty());
}
