// The C APIs on a compiled package, which test/e2e/test_embedding.py makes for
// each driver. It maps a 64x64 state and 64 indices below ten to the next
// state.

#include "runtime/System/Process.h"
#include "test/unit/Samples.h"
#include "tilewright.hpp"
#include "tilewright_tune.h"

#include <future>

using namespace tilewright::test;
using namespace std::string_literals;

namespace {

struct Fixture {
  Floats next(tw::Session &session, const Floats &from) const {
    Floats to(from.size());
    session.run({tw::input(from), tw::input(ids)}, {tw::output(to)});
    return to;
  }

  tw_tune_options tuning() const {
    return {.struct_size = sizeof(tw_tune_options),
            .database_path = database.c_str(),
            .budget_seconds = 3600};
  }

  std::string path = tilewright::environmentVariable("TEST_PACKAGE");
  tilewright::TemporaryFolder folder;
  std::string database = (folder.path() / "tuning.db").string();
  tw::Device device;
  tw::Model model{device, path};
  Floats start = Floats(4096, 0.25);
  std::vector<std::int64_t> ids = std::vector<std::int64_t>(64, 3);
};

} // namespace

TEST_CASE_METHOD(Fixture, "threads share a device and a model", "[.package]") {
  const auto walk = [&](int seed) {
    const tw::Model own(device, path);
    model.check();
    tw::Session session(seed == 0 ? own : model);
    Floats state(start.size(), static_cast<float>(seed));
    for (int step = 0; step < 30; ++step)
      state = next(session, state);
    return state;
  };
  std::array<std::future<Floats>, 4> walks;
  for (int seed = 0; seed < 4; ++seed)
    walks[seed] = std::async(std::launch::async, walk, seed);
  for (int seed = 0; seed < 4; ++seed)
    CHECK(walks[seed].get() == walk(seed));
}

TEST_CASE_METHOD(Fixture, "a state stays on the device", "[.package]") {
  tw::Session plain(model);
  tw::Session session(model);
  tw::Buffer state(model, tw::input(start).bytes);
  Floats found = start;
  state.read(tw::output(found));
  CHECK(found == Floats(start.size()));
  state.write(tw::input(start));
  session.bindInput(0, &state);
  session.bindOutput(0, &state);
  for (int step = 0; step < 2; ++step)
    session.run({{}, tw::input(ids)}, {{}});
  state.read(tw::output(found));
  CHECK(found == next(plain, next(plain, start)));

  Floats third(start.size());
  session.bindOutput(0, nullptr);
  session.run({{}, tw::input(ids)}, {tw::output(third)});
  CHECK(third == next(plain, found));
}

TEST_CASE_METHOD(Fixture, "misused buffers are refused", "[.package]") {
  tw::Session session(model);
  tw::Buffer indices(model, tw::input(ids).bytes);
  CHECK_THROWS_WITH(session.bindInput(0, &indices),
                    ContainsSubstring("16384 bytes"));
  CHECK_THROWS_WITH(session.bindOutput(1, &indices),
                    ContainsSubstring("below 1"));
  CHECK_THROWS_WITH(indices.write(tw::input(ids), 8),
                    ContainsSubstring("offset 8"));
  const tw::Buffer foreign(tw::Model(tw::Device(), path), tw::input(ids).bytes);
  CHECK_THROWS_WITH(session.bindInput(1, &foreign),
                    ContainsSubstring("another device"));

  session.bindInput(1, &indices);
  CHECK_THROWS_WITH(next(session, start),
                    ContainsSubstring("bound to a buffer"));
  indices.write(tw::input(std::array<std::int64_t, 1>{10}), 16);
  Floats output(start.size());
  CHECK_THROWS_WITH(session.run({tw::input(start), {}}, {tw::output(output)}),
                    ContainsSubstring("found 10 at element 2"));
}

TEST_CASE_METHOD(Fixture, "tuning reports progress and leaves winners",
                 "[.package]") {
  tw_tune_progress last = {};
  tw_tune_options options = tuning();
  options.user_data = &last;
  options.progress = [](const tw_tune_progress *progress, void *to) {
    *static_cast<tw_tune_progress *>(to) = *progress;
    return 0;
  };
  const ByteVector bytes = readFile(path);
  REQUIRE(tw_tune_memory(bytes.data(), bytes.size(), &options) == TW_OK);
  CHECK(last.trial_count > 0);
  CHECK(last.started_kernel_count == model.info().kernel_count);
  const tw::Model tuned(device, path, {database});
  CHECK(tuned.info().tuned_kernel_count == last.kernel_count);
  CHECK(tuned.info().warnings == ""s);
}

TEST_CASE_METHOD(Fixture, "tuning can be cancelled, and says what it lacks",
                 "[.package]") {
  tw_tune_options options = tuning();
  options.progress = [](const tw_tune_progress *, void *) { return 1; };
  CHECK(tw_tune(path.c_str(), &options) == TW_OK);
  CHECK(tw::Model(device, path, {database}).info().tuned_kernel_count == 0);
  options.worker_path = "/absent/worker";
  CHECK(tw_tune(path.c_str(), &options) == TW_ERROR_INPUT);
  CHECK_THAT(tw_tune_last_error(), ContainsSubstring("/absent/worker"));
  options.database_path = nullptr;
  CHECK(tw_tune(path.c_str(), &options) == TW_ERROR_USAGE);
}

TEST_CASE_METHOD(Fixture, "a model leaves a driver that computes wrongly",
                 "[.wrong-driver]") {
  CHECK(device.info().address == "opencl:0"s);
  CHECK(model.info().device->address == "host"s);
  CHECK_THAT(model.info().warnings, ContainsSubstring("self-check failed"));
  CHECK_THROWS_WITH(tw::Model(device, path, {"", TW_MODEL_NO_FALLBACK}),
                    ContainsSubstring("self-check failed"));
  CHECK_THROWS_AS(tw::Model(tw::Device("opencl:0"), path), tw::Error);
  const tw::Buffer shared(model, model.info().inputs[0]->bytes);
  CHECK_NOTHROW(tw::Session(tw::Model(device, path)).bindInput(0, &shared));
  const tw::Model unchecked(device, path, {"", TW_MODEL_NO_CHECK});
  CHECK(unchecked.info().device == &device.info());
  CHECK(tw_model_check(unchecked.get()) == TW_ERROR_DEVICE);
}
