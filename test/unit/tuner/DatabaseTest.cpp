// The tuning database: what the writer records, the reader and the listing
// find, and no state of the file makes the reader throw.

#include "runtime/Database/DatabaseReader.h"
#include "test/unit/Samples.h"
#include "tuner/Database/DatabaseWriter.h"
#include "tuner/Database/Listing.h"

#include <future>

using namespace tilewright;
using namespace tilewright::test;
using namespace tilewright::tuner;
namespace fs = std::filesystem;

namespace {

struct Fixture {
  void recordWinner() const {
    DatabaseWriter(path).setWinner(device, kernel, variant, trial);
  }

  sqlite::Connection connect() const {
    fs::create_directories(path.parent_path());
    return {path, sqlite::Access::Create, {}};
  }

  /// The reader's problem, after it found no winner.
  std::string problem() const {
    DatabaseReader reader(path);
    CHECK(reader.winners(device, kernel.key).empty());
    return reader.problem();
  }

  TemporaryFolder folder;
  fs::path path = folder.path() / "new folder/tuning.db";
  format::DeviceIdentityT device = makeIdentity("it's \"odd\"; --");
  format::KernelT kernel = makeKernel("scale");
  format::VariantT variant = makeVariant(kernel, "y[i] = x[i]");
  Trial trial = {"tile", 2, Outcome::Ok, "", 0.25, 0.5};
};

} // namespace

TEST_CASE_METHOD(Fixture, "trials come back in order, by device and kernel") {
  DatabaseWriter(path).addTrial(device, kernel, trial);
  DatabaseWriter writer(path);
  writer.addTrial(device, kernel, {"bad", 3, Outcome::Timeout, "too slow"});
  writer.addTrial(makeIdentity("another"), kernel, trial);
  writer.addTrial(device, makeKernel("another"), trial);

  const std::vector<Trial> trials = writer.trials(device, kernel);
  REQUIRE(trials.size() == 2);
  CHECK(trials[0].schedule == "tile");
  CHECK(trials[0].seconds == 0.25);
  CHECK(trials[0].baselineSeconds == 0.5);
  CHECK(trials[1].generator == 3);
  CHECK(trials[1].outcome == Outcome::Timeout);
  CHECK(trials[1].detail == "too slow");
  CHECK(writer.trials(makeIdentity("unknown"), kernel).empty());
}

TEST_CASE_METHOD(Fixture, "the latest winner is read, on its own device only") {
  recordWinner();
  DatabaseReader reader(path);
  variant = makeVariant(kernel, "y[i] = w[i]");
  recordWinner();
  CHECK(reader.winners(device, kernel.key).at(0).variant.code == variant.code);
  CHECK(reader.winners(device, makeKernel("another").key).empty());
  ++device.compute_units;
  CHECK(reader.winners(device, kernel.key).empty());
  CHECK(reader.problem().empty());
}

TEST_CASE_METHOD(Fixture, "the listing counts trials, and shows winners") {
  CHECK(listDatabase(path).empty());
  recordWinner();
  DatabaseWriter(path).addTrial(device, makeKernel("open"), trial);
  DatabaseWriter(path).addTrial(makeIdentity("another"), kernel, trial);
  const std::vector<DeviceRecord> devices = listDatabase(path);
  REQUIRE(devices.size() == 2);
  CHECK(devices[0].identity == device);
  REQUIRE(devices[0].kernels.size() == 2);
  CHECK(devices[0].kernels[0].winner.value().baselineSeconds == 0.5);
  CHECK(devices[0].kernels[1].trials == 1);
  REQUIRE(devices[1].kernels.size() == 1);
  CHECK_FALSE(devices[1].kernels[0].winner);
}

TEST_CASE_METHOD(Fixture, "a missing or blank database is no problem") {
  CHECK(problem().empty());
  CHECK_FALSE(fs::exists(path));
  CHECK(DatabaseReader("").problem().empty());
  fs::create_directories(path.parent_path());
  writeFile(path, {});
  CHECK(problem().empty());
}

TEST_CASE_METHOD(Fixture, "a foreign or newer file is refused and left alone") {
  SECTION("another program's") { connect().runScript("CREATE TABLE t (a)"); }
  SECTION("newer") {
    recordWinner();
    connect().runScript("PRAGMA user_version = 3");
  }
  SECTION("not SQLite") {
    recordWinner();
    writeFile(path, ByteVector(5000, std::byte{7}));
  }
  const ByteVector before = readFile(path);
  CHECK_THAT(problem(), ContainsSubstring(path.string()));
  CHECK_THAT(messageOf(Fault::Input, [&] { recordWinner(); }),
             ContainsSubstring(path.string()));
  CHECK_THROWS_AS(listDatabase(path), Error);
  CHECK(readFile(path) == before);
}

TEST_CASE_METHOD(Fixture, "a damaged or locked database reads as empty") {
  recordWinner();
  const sqlite::Connection other = connect();
  SECTION("locked") { other.runScript("BEGIN EXCLUSIVE"); }
  SECTION("truncated") { fs::resize_file(path, fs::file_size(path) / 2); }
  SECTION("a garbled record") {
    other.runScript("UPDATE winners SET variant = substr(variant, 1, 99)");
  }
  CHECK_THAT(problem(), ContainsSubstring(path.string()));
}

TEST_CASE_METHOD(Fixture, "a database is one file, readable without writing") {
  recordWinner();
  CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);
  CHECK(connect().integer(
            "SELECT journal_mode = 'delete' FROM pragma_journal_mode") == 1);
  fs::permissions(path, fs::perms::owner_read);
  CHECK(DatabaseReader(path).winners(device, kernel.key).size() == 1);
}

TEST_CASE_METHOD(Fixture, "an unwritable database fails when it is opened") {
  writeFile(path.parent_path(), {});
  CHECK_THAT(
      messageOf(Fault::Input, [&] { const DatabaseWriter writer(path); }),
      ContainsSubstring(path.string()));
}

TEST_CASE_METHOD(Fixture, "two writers at once lose nothing") {
  const auto record = [&] {
    DatabaseWriter writer(path);
    for (int i = 0; i < 20; ++i)
      writer.addTrial(device, kernel, trial);
  };
  auto other = std::async(std::launch::async, record);
  record();
  other.get();
  CHECK(DatabaseWriter(path).trials(device, kernel).size() == 40);
}
