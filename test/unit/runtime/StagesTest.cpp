// A hand-written program with a loop: what the verifier refuses of it, and how
// the C API gives its late output and cancels it.

#include "runtime/Device/Discovery.h"
#include "runtime/Package/FileHeader.h"
#include "runtime/Package/Verifier.h"
#include "runtime/include/tilewright.hpp"
#include "test/unit/runtime/OpenSample.h"

using namespace tilewright;
using namespace tilewright::test;
using format::Operator;
using format::Space;

namespace {

/// The open sample's steps, repeated until a counter reaches half the length,
/// which then is the length of z. With a length of zero it never does.
struct LoopSample : OpenSample {
  enum Slot : std::uint8_t { X, Y, Z };
  enum More : std::uint8_t { Counter = HalfBytes + 1, One, Next, Done };
  static constexpr std::uint32_t counter = 2;

  LoopSample() {
    format::ProgramT &looped = program();
    looped.extents.insert(looped.extents.end(),
                          {{Operator::Symbol, counter, 0},
                           {Operator::Constant, 1, 0},
                           {Operator::Add, Counter, One},
                           {Operator::Divide, Next, Half}});
    looped.computed.emplace_back(std::make_unique<format::DimensionT>())
        ->highest = INT32_MAX;
    looped.slots = 3;
    looped.lifetimes = {{Bytes, 0, 1}};
    const auto slot = [](Slot number) {
      return format::Place(Space::Slot, number, 0);
    };
    const format::Place sums(Space::Lifetime, 0, 0);
    *looped.inputs[0]->place = slot(X);
    *looped.inputs[1]->place = slot(Y);
    *looped.outputs[0]->place = slot(Z);
    looped.outputs[0]->extents = {Next};
    looped.steps[0]->places = {slot(X), slot(Y), sums};
    looped.steps[1]->places = {sums, {Space::Weight, 0, 0}, slot(Z)};

    format::StageT &only =
        *looped.stages.emplace_back(std::make_unique<format::StageT>());
    only.claims = {{Z, HalfBytes}};
    only.end_step = 2;
    only.end_lifetime = 1;
    only.jump = std::make_unique<format::JumpT>();
    only.jump->unless = Done;
    only.jump->assignments = {{counter, Next}};
  }

  format::StageT &stage() { return *program().stages.front(); }
};

tw_status statusOf(const std::function<void()> &call) {
  try {
    call();
    return TW_OK;
  } catch (const tw::Error &error) {
    return error.status();
  }
}

} // namespace

TEST_CASE("the verifier refuses stages that make no sense") {
  using Sample = LoopSample;
  CHECK(readFile(Sample().write())[offsetof(FileHeader, version)] ==
        std::byte{5});
  using Spoil = void (*)(Sample &);
  const auto [complaint, spoil] = GENERATE(table<const char *, Spoil>({
      {"impossible stage", [](Sample &s) { s.stage().end_step = 3; }},
      {"impossible stage", [](Sample &s) { s.stage().repeats = -1; }},
      {"in no stage", [](Sample &s) { s.stage().end_step = 1; }},
      {"another stage", [](Sample &s) { s.stage().end_lifetime = 0; }},
      {"stage that does not", [](Sample &s) { s.stage().jump->stage = 1; }},
      {"extent that", [](Sample &s) { s.stage().jump->unless = 99; }},
      {"an input's", [](Sample &s) { s.stage().claims = {{Sample::X, 0}}; }},
      {"writes to a slot",
       [](Sample &s) { s.stage().jump->swaps = {{Sample::Z, 3}}; }},
      {"not computed",
       [](Sample &s) { s.stage().jump->assignments = {{0, 0}}; }},
      {"no stage", [](Sample &s) { s.program().stages.clear(); }},
  }));
  Sample sample;
  sample.write();
  spoil(sample);
  CHECK_THAT(messageOf(Fault::Input, [&] { verifyTable(sample.table); }),
             ContainsSubstring(complaint));
}

TEST_CASE("the verifier refuses state that makes no sense") {
  using State = format::StateT;
  using Spoil = void (*)(State &);
  const auto [complaint, spoil] = GENERATE(table<const char *, Spoil>({
      {"does not exist", [](State &s) { s.input = 2; }},
      {"does not exist", [](State &s) { s.output = 1; }},
      {"do not suit", [](State &s) { s.start.clear(); }},
      {"impossible start", [](State &s) { s.start = {{1, 0}}; }},
      {"impossible start", [](State &s) { s.start = {{0, 1}}; }},
      {"impossible start", [](State &s) { s.start = {{-1, -1}}; }},
      {"impossible cache", [](State &s) { s.axis = 0; }},
  }));
  LoopSample sample;
  State &state =
      *sample.program().states.emplace_back(std::make_unique<State>());
  state.input = 1;
  state.start = {{0, 0}};
  sample.write();
  verifyTable(sample.table);
  spoil(state);
  CHECK_THAT(messageOf(Fault::Input, [&] { verifyTable(sample.table); }),
             ContainsSubstring(complaint));
}

TEST_CASE_METHOD(LoopSample, "a late output is read after the run, and an "
                             "endless loop can be cancelled") {
  const AvailableDevice &device = availableDevices().front();
  const tw::Model model{tw::Device(device.info.address), write().string()};
  bool stops = false;
  tw::Session session(
      model, 0, 0,
      [](void *flag) { return *static_cast<bool *>(flag) ? 1 : 0; }, &stops);
  const auto run = [&](std::int64_t length) {
    stops = length == 0;
    const Floats x = ramp(length);
    session.setShapes({{length}, {length}});
    CHECK(session.info().outputs[0]->shape[0] == -1);
    CHECK(session.outputInfo(0) == nullptr);
    session.run({tw::input(x), tw::input(x)}, {tw_output{}});
  };
  for (const std::int64_t length : {6, 100, 2}) {
    run(length);
    REQUIRE(session.outputInfo(0)->shape[0] == length / 2);
    Floats z(length / 2);
    session.readOutput(0, tw::output(z));
    CHECK(z == expected(length));
    z.push_back(0);
    CHECK(statusOf([&] { session.readOutput(0, tw::output(z)); }) != TW_OK);
    CHECK(statusOf([&] { run(0); }) == TW_ERROR_CANCELLED);
    CHECK(session.outputInfo(0) == nullptr);
  }
}
