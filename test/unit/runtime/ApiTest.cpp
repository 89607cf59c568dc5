// The shared library, through its C header and its C++ wrapper.

#include "test/unit/Samples.h"
#include "tilewright.hpp"
#include "tuner/Database/DatabaseWriter.h"

#include <future>

using namespace tilewright::test;
using namespace std::string_literals;

extern "C" tw_status runFromC(const char *path, const float *x, float *y);

namespace {

struct Fixture : SamplePackage {
  Floats run(tw::Session &session) const {
    Floats output(4);
    session.run({tw::input(input)}, {tw::output(output)});
    return output;
  }

  std::string path = write();
  tw::Device device;
};

} // namespace

TEST_CASE_METHOD(Fixture, "a C program runs a package") {
  Floats output(4);
  CHECK(runFromC(path.c_str(), input.data(), output.data()) == TW_OK);
  CHECK(output == expected);
  CHECK(runFromC("absent.twp", input.data(), output.data()) == TW_ERROR_INPUT);
  CHECK_THAT(tw_last_error(), ContainsSubstring("absent.twp"));
}

TEST_CASE("each listed device opens by its address") {
  CHECK(tw_version() == std::string(TILEWRIGHT_VERSION));
  const auto devices = tw::listDevices();
  REQUIRE_FALSE(devices.empty());
  for (const tw_device_info *info : devices)
    CHECK(&tw::Device(info->address).info() == info);
  const tw_device_info *info = nullptr;
  CHECK(tw_device_describe(devices.size(), &info) == TW_ERROR_USAGE);
  tw_device *device = nullptr;
  CHECK(tw_device_open("no such card", &device) == TW_ERROR_DEVICE);
  CHECK_THROWS_AS(tw::Device("no such card"), tw::Error);
}

TEST_CASE_METHOD(Fixture, "a model describes its tensors") {
  const tw::Model model(device, path);
  const tw_model_info &info = model.info();
  REQUIRE(info.input_count == 1);
  REQUIRE(info.output_count == 1);
  const tw_tensor_info &x = *info.inputs[0];
  CHECK(x.name == "x"s);
  CHECK(x.type == TW_TYPE_F32);
  CHECK(std::vector(x.shape, x.shape + x.rank) == std::vector<int64_t>{2, 2});
  CHECK(x.bytes == 16);
  CHECK(info.outputs[0]->name == "y"s);
  CHECK(info.target == "first"s);
  CHECK(info.kernel_count == 2);
  CHECK(info.warnings == ""s);
}

TEST_CASE_METHOD(Fixture, "a program is found by the shapes of its inputs") {
  auto &second = *table.programs.emplace_back(
      std::make_unique<tilewright::format::ProgramT>(program()));
  second.inputs[0]->shape = {4, 1};
  second.steps.pop_back();
  *second.outputs[0]->place = second.steps[0]->places[2];
  const tw::Model model(device, write());
  REQUIRE(model.info().program_count == 2);
  CHECK(model.info().programs[1]->inputs[0]->shape[0] == 4);

  tw::Session square(model, 0, model.findProgram({{2, 2}}));
  tw::Session column(model, 0, model.findProgram({{4, 1}}));
  CHECK(run(square) == expected);
  CHECK(run(column) == Floats{10, 40, 90, 160});
  CHECK_THROWS_WITH(
      model.findProgram({{1, 4}}),
      ContainsSubstring("('x' 2x2) or ('x' 4x1), but found ('x' 1x4)"));
  CHECK_THROWS_AS(model.findProgram({}), tw::Error);
  CHECK_THROWS_AS(tw::Session(model, 0, 2), tw::Error);
}

TEST_CASE_METHOD(Fixture, "a session outlives its package, model and device") {
  ByteVector bytes = readFile(path);
  tw::Session session(tw::Model(tw::Device(), bytes.data(), bytes.size()));
  std::ranges::fill(bytes, std::byte{0});
  CHECK(run(session) == expected);
  input = {0, 0, 0, 0};
  CHECK(run(session) == weight);
}

TEST_CASE_METHOD(Fixture, "the library reads only a database that is named") {
  const std::string database = (folder.path() / "tuning.db").string();
  const auto &kernel = *table.kernels[1];
  tilewright::tuner::DatabaseWriter(database).setWinner(
      testDevice()->info().identity, kernel, variant(1), {});
  tilewright::setEnvironmentVariable("TILEWRIGHT_DB", database);
  CHECK(tw::Model(device, path).info().tuned_kernel_count == 0);
  tilewright::setEnvironmentVariable("TILEWRIGHT_DB", "");
  CHECK(tw::Model(device, path, {database}).info().tuned_kernel_count == 1);
}

TEST_CASE_METHOD(Fixture, "steps are timed only when that is asked for") {
  const tw::Model model(device, path);
  tw::Session plain(model);
  run(plain);
  CHECK(plain.steps().empty());

  tw::Session profiled(model, TW_SESSION_PROFILE);
  CHECK(profiled.steps().empty());
  run(profiled);
  run(profiled);
  const auto steps = profiled.steps();
  REQUIRE(steps.size() == 2);
  CHECK(steps[1]->kernel == "add"s);
  REQUIRE(steps[1]->node_count == 1);
  CHECK(steps[1]->nodes[0] == "/add"s);
  CHECK(steps[1]->seconds > 0);
}

TEST_CASE_METHOD(Fixture, "sessions of one model run on different threads") {
  const tw::Model model(device, path);
  const auto isAlwaysRight = [&](float value) {
    tw::Session session(model);
    const Floats x(4, value);
    Floats y(4);
    for (int i = 0; i < 100; ++i) {
      session.run({tw::input(x)}, {tw::output(y)});
      if (y[3] != (value + 1) * weight[3])
        return false;
    }
    return true;
  };
  auto other = std::async(std::launch::async, isAlwaysRight, 5);
  CHECK(isAlwaysRight(7));
  CHECK(other.get());
}

TEST_CASE_METHOD(Fixture, "wrong tensors are refused, and the session lives") {
  tw::Session session(tw::Model(device, path));
  Floats y(4);
  const tw_output output = tw::output(y);
  const auto statusOf = [&](tw_input tensor, size_t count) {
    return tw_session_run(session.get(), &tensor, count, &output, 1);
  };
  CHECK(statusOf({input.data(), 12}, 1) == TW_ERROR_INPUT);
  CHECK(tw_last_error() ==
        "input 'x': expected 16 bytes (f32 2x2), but found 12"s);
  CHECK(statusOf({input.data(), 16}, 0) == TW_ERROR_INPUT);
  CHECK(statusOf({nullptr, 16}, 1) == TW_ERROR_USAGE);
  CHECK(run(session) == expected);
}

TEST_CASE_METHOD(Fixture, "null pointers are usage errors") {
  tw_model *model = nullptr;
  tw_session *session = nullptr;
  CHECK(tw_device_count(nullptr) == TW_ERROR_USAGE);
  CHECK(tw_device_open("", nullptr) == TW_ERROR_USAGE);
  CHECK(tw_model_load(nullptr, path.c_str(), nullptr, &model) ==
        TW_ERROR_USAGE);
  CHECK(tw_model_load(device.get(), nullptr, nullptr, &model) ==
        TW_ERROR_USAGE);
  CHECK(tw_session_create(nullptr, nullptr, &session) == TW_ERROR_USAGE);
  CHECK(tw_session_run(nullptr, nullptr, 0, nullptr, 0) == TW_ERROR_USAGE);
  CHECK(tw_model_get_info(nullptr) == nullptr);
}

TEST_CASE_METHOD(Fixture,
                 "options from other versions of the header are read") {
  const tw::Model model(device, path);
  struct {
    tw_session_options known;
    uint64_t future;
  } options = {};
  const auto statusOf = [&](size_t size, uint64_t flags, uint64_t future) {
    options = {{size, flags}, future};
    tw_session *session = nullptr;
    const tw_status status =
        tw_session_create(model.get(), &options.known, &session);
    tw_session_release(session);
    return status;
  };
  CHECK(statusOf(sizeof(size_t), 99, 99) == TW_OK);
  CHECK(statusOf(sizeof options, 0, 0) == TW_OK);
  CHECK(statusOf(sizeof options, 0, 1) == TW_ERROR_USAGE);
  CHECK(statusOf(sizeof options, 2, 0) == TW_ERROR_USAGE);
  CHECK(statusOf(0, 0, 0) == TW_ERROR_USAGE);
}
