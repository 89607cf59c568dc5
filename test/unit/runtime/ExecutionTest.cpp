// Loading and running packages: which target and variants are chosen, when the
// tuning database overrides them, and the odd programs.

#include "runtime/Execution/Selection.h"
#include "runtime/Execution/Session.h"
#include "test/unit/Samples.h"
#include "tuner/Database/DatabaseWriter.h"

#include <array>
#include <fstream>

using namespace tilewright;
using namespace tilewright::test;
using format::DeviceKind;
using format::ElementType;

namespace {

struct Fixture : SamplePackage {
  std::shared_ptr<const Model> load() {
    return std::make_shared<Model>(testDevice(), Package::open(write()),
                                   CodeSources{database});
  }

  Floats run(const std::shared_ptr<const Model> &model) {
    Floats output(4);
    Session(model).run(std::array{std::as_bytes(std::span(input))},
                       std::array{std::as_writable_bytes(std::span(output))});
    return output;
  }

  format::TargetT &addDeviceTarget(const std::string &name,
                                   const format::DeviceIdentityT &identity) {
    format::TargetT &target = addTarget(name, device.kind);
    target.device = std::make_unique<format::DeviceIdentityT>(identity);
    return target;
  }

  std::string bestTarget() {
    return rankTargets(table, testDevice()->info()).front()->name;
  }

  void recordWinner() {
    tuner::DatabaseWriter(database).setWinner(tunedOn, *table.kernels[1],
                                              winner, {});
  }

  const DeviceInfo &device = testDevice()->info();
  std::filesystem::path database = folder.path() / "tuning.db";
  format::DeviceIdentityT tunedOn = device.identity;
  /// Its result differs, to show which variant ran.
  format::VariantT winner =
      makeVariant(*table.kernels[1], "y[i] = x[i] - w[i]");
};

} // namespace

TEST_CASE_METHOD(Fixture, "steps share a weight that they lay out alike") {
  const auto model = load();
  CHECK(run(model) == expected);
  CHECK(model->launchCount(0) == 2);
  CHECK(model->warnings().empty());
  CHECK(model->weights().find(0, 0, 1).offset ==
        model->weights().find(0, 1, 1).offset);
}

TEST_CASE_METHOD(Fixture, "each step gets the packing that its variant wants") {
  reverseConstant(variant(1));
  CHECK(run(load()) == Floats{14, 43, 92, 161});
}

TEST_CASE_METHOD(Fixture, "a variant's launches pass values through scratch") {
  format::VariantT &twice = variant(1);
  twice.scratch.push_back(
      std::make_unique<format::OperandT>(*table.kernels[1]->operands[2]));
  twice.launches.push_back(
      std::make_unique<format::LaunchT>(*twice.launches[0]));
  twice.launches[0]->arguments = {0, 1, 3};
  twice.launches[1]->arguments = {3, 1, 2};
  CHECK(run(load()) == Floats{12, 44, 96, 168});
}

TEST_CASE_METHOD(Fixture, "an input can be an output, with no steps") {
  table.kernels.clear();
  table.targets[0]->choices.clear();
  program().steps.clear();
  program().outputs[0] = makePort("y", ElementType::F32, {4});
  CHECK(run(load()) == input);
}

TEST_CASE_METHOD(Fixture, "tensors, arenas and launches may be empty") {
  program().arena_bytes = {0};
  program().inputs[0] = makePort("x", ElementType::F32, {0, 3});
  program().outputs[0] = makePort("y", ElementType::F32, {0});
  program().steps.pop_back();
  program().steps[0]->places[2] = program().steps[0]->places[0];
  table.kernels[0]->operands[0]->elements = 0;
  table.kernels[0]->operands[2]->elements = 0;
  variant(0).launches[0]->groups = {0, 1, 1};
  Session session(load(), Profiling::On);
  session.run(std::array{std::span<const std::byte>()},
              std::array{std::span<std::byte>()});
  REQUIRE(session.stepWork().size() == 1);
  CHECK(session.stepWork()[0].seconds == 0);
}

TEST_CASE_METHOD(Fixture, "targets rank by device, then kind, then order") {
  addTarget("second", DeviceKind::Other);
  CHECK(bestTarget() == "first");
  addDeviceTarget("sibling", makeIdentity("another"));
  CHECK(bestTarget() == "sibling");
  addTarget("profile", device.kind);
  CHECK(bestTarget() == "profile");
  format::VariantT &own =
      *addDeviceTarget("own", device.identity).choices[0]->variant;
  CHECK(bestTarget() == "own");

  SECTION("a missing feature") { own.features = {"cl_acme_teleport"}; }
  SECTION("too large a group") {
    own.launches[0]->group_size = {device.maxGroupSize, 2, 1};
  }
  SECTION("another convention") { own.convention = 2; }
  CHECK(bestTarget() == "profile");
}

TEST_CASE_METHOD(Fixture, "a choice counts as tuned only on its own device") {
  const bool own = GENERATE(true, false);
  addDeviceTarget("tuned", own ? device.identity : makeIdentity("another"))
      .choices[0]
      ->origin = format::Origin::Tuned;
  CHECK(load()->tunedKernelCount() == (own ? 1 : 0));
}

TEST_CASE_METHOD(Fixture, "a kernel that fails falls back to another target") {
  variant(1).launches[0]->entry = "absent";
  CHECK_THAT(messageOf(Fault::Device, [&] { load(); }),
             ContainsSubstring("sample.twp: kernel add cannot run"));
  addTarget("spare", DeviceKind::Other);
  const auto model = load();
  CHECK(run(model) == expected);
  CHECK(model->warnings().size() == 1);
}

TEST_CASE_METHOD(Fixture, "a package that needs a missing feature names it") {
  variant(0).features = {"cl_acme_teleport"};
  CHECK_THAT(messageOf(Fault::Device, [&] { load(); }),
             ContainsSubstring("cl_acme_teleport"));
}

TEST_CASE_METHOD(Fixture, "a winner in the database replaces a variant") {
  winner.generator += GENERATE(0, 1);
  reverseConstant(winner);
  recordWinner();
  const auto model = load();
  CHECK(run(model) == Floats{6, 37, 88, 159});
  CHECK(model->tunedKernelCount() == 1);
}

TEST_CASE_METHOD(Fixture, "a winner that cannot be trusted is passed over") {
  std::uint64_t damage = 0;
  SECTION("another driver") { tunedOn.driver += ".1"; }
  SECTION("an older generator") { --winner.generator; }
  SECTION("another convention") { ++winner.convention; }
  SECTION("a missing feature") { winner.features = {"cl_acme_teleport"}; }
  SECTION("a wrong checksum") { damage = 1; }
  SECTION("a stray argument") { winner.launches[0]->arguments = {0, 1, 9}; }
  SECTION("too few arguments") { winner.launches[0]->arguments = {0, 1}; }
  SECTION("another kernel's code") {
    winner = makeVariant(*table.kernels[0], "y[i] = x[i] - w[i]");
  }
  SECTION("code that does not build") { winner.code.push_back('}'); }
  seal(winner);
  winner.checksum += damage;
  recordWinner();
  const auto model = load();
  CHECK(run(model) == expected);
  CHECK(model->tunedKernelCount() == 0);
}

TEST_CASE_METHOD(Fixture, "a damaged database gives only a warning") {
  writeFile(database, ByteVector(4096, std::byte{7}));
  const auto model = load();
  CHECK(run(model) == expected);
  REQUIRE(model->warnings().size() == 1);
  CHECK_THAT(model->warnings()[0], ContainsSubstring(database.string()));
}

TEST_CASE_METHOD(Fixture, "a winner over another baseline replaces only that") {
  const bool isSame = GENERATE(true, false);
  tuner::DatabaseWriter(database).setWinner(
      tunedOn, *table.kernels[1], winner,
      {.baseline = isSame ? variant(1).schedule : "another"});
  CHECK(load()->tunedKernelCount() == (isSame ? 1 : 0));
}

TEST_CASE_METHOD(Fixture, "no damage to a database makes it give wrong code") {
  const std::array winners{makeVariant(*table.kernels[0], "y[i] = w[i] * x[i]"),
                           winner};
  for (std::size_t k = 0; k < 2; ++k)
    tuner::DatabaseWriter(database).setWinner(tunedOn, *table.kernels[k],
                                              winners[k], {});
  const ByteVector whole = readFile(database);
  const auto targets = rankTargets(table, device);
  int passedOver = 0;
  const auto check = [&](std::span<const std::byte> bytes) {
    std::ofstream(database, std::ios::binary)
        .write(reinterpret_cast<const char *>(bytes.data()), std::ssize(bytes));
    DatabaseReader reader(database);
    for (std::size_t k = 0; k < 2; ++k) {
      const Candidate first =
          rankVariants(table, k, targets, device, reader).front();
      passedOver += first.tuned ? 0 : 1;
      REQUIRE(first.variant == (first.tuned ? winners[k] : variant(k)));
    }
  };
  for (std::size_t size = 0; size < whole.size(); size += 509)
    check(std::span(whole).first(size));
  // Zeros are nearly all unused.
  for (std::size_t at = 0; at < whole.size(); ++at) {
    ByteVector bytes = whole;
    bytes[at] ^= std::byte{1} << (at % 8);
    if (whole[at] != std::byte{0})
      check(bytes);
  }
  CHECK(passedOver > 1000);
}

TEST_CASE_METHOD(Fixture,
                 "a winner that gained less leaves a tuned package alone") {
  format::ChoiceT &choice =
      *addDeviceTarget("tuned", device.identity).choices[1];
  choice.origin = format::Origin::Tuned;
  choice.ratio = 0.5;
  const double seconds = GENERATE(4, 6);
  tuner::DatabaseWriter(database).setWinner(
      tunedOn, *table.kernels[1], winner,
      {.seconds = seconds, .baselineSeconds = 10});
  CHECK((run(load()) == expected) == (seconds > 5));
}
