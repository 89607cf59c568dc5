// Running an open package at many shapes, on the first device of each API.

#include "runtime/Base/AlignedBytes.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Execution/Session.h"
#include "runtime/include/tilewright.hpp"
#include "test/unit/runtime/OpenSample.h"

#include <algorithm>
#include <array>
#include <bit>

using namespace tilewright;
using namespace tilewright::test;

namespace {

/// Counts what a session asks of a real device, and may claim lower limits.
struct WatchedDevice final : Device {
  explicit WatchedDevice(const AvailableDevice &available)
      : real(available.open()), description(real->info()) {}

  const DeviceInfo &info() const override { return description; }
  std::unique_ptr<Buffer> allocate(std::uint64_t bytes) const override {
    if (bytes > room)
      throw Error(Fault::Device, "out of memory");
    ++allocations;
    return real->allocate(bytes);
  }
  std::unique_ptr<Buffer>
  upload(std::uint64_t bytes,
         const std::function<void(std::byte *)> &fill) const override {
    return real->upload(bytes, fill);
  }
  std::unique_ptr<Buffer> borrow(std::span<const std::byte> memory,
                                 Access access) const override {
    ++borrowings;
    return real->borrow(memory, access);
  }
  std::unique_ptr<Module> build(Variants variants) const override {
    return real->build(variants);
  }
  std::unique_ptr<Module> rebuild(Variants variants,
                                  std::span<const std::byte>) const override {
    return build(variants);
  }
  bool benefitsFromBinaries() const override { return false; }
  std::unique_ptr<Queue> createQueue(Profiling profiling) const override {
    return real->createQueue(profiling);
  }

  std::unique_ptr<Device> real;
  DeviceInfo description;
  std::uint64_t room = UINT64_MAX;
  mutable int allocations = 0;
  mutable int borrowings = 0;
};

std::vector<const AvailableDevice *> firstOfEachApi() {
  std::vector<const AvailableDevice *> found;
  for (const AvailableDevice &device : availableDevices())
    if (device.info.address.ends_with(":0"))
      found.push_back(&device);
  return found;
}

struct OpenFixture : OpenSample {
  std::shared_ptr<const Model> load() {
    return std::make_shared<Model>(device, Package::open(write()));
  }

  static void resize(Session &session, std::size_t length) {
    const Shape shape = {static_cast<std::int64_t>(length)};
    session.setShapes({shape, shape});
  }

  static Floats runAsSet(Session &session, std::size_t length) {
    const Floats x = ramp(length);
    const Floats y = ramp(length);
    Floats z(length / 2);
    session.run(
        std::array{std::as_bytes(std::span(x)), std::as_bytes(std::span(y))},
        std::array{std::as_writable_bytes(std::span(z))});
    return z;
  }

  bool isRightAt(Session &session, std::size_t length) const {
    resize(session, length);
    return runAsSet(session, length) == expected(length);
  }

  std::shared_ptr<WatchedDevice> device =
      std::make_shared<WatchedDevice>(*GENERATE(from_range(firstOfEachApi())));
};

} // namespace

TEST_CASE_METHOD(OpenFixture, "a session runs at any length, in any order") {
  Session session(load());
  CHECK(runAsSet(session, 8) == expected(8));
  // Beyond 65,535 groups, Vulkan's come in rows.
  for (const std::size_t length : {2, 0, 1000, 2, 131'070, 300'002, 8, 1000})
    CHECK(isRightAt(session, length));
}

TEST_CASE_METHOD(OpenFixture, "a launch in parts covers every group") {
  device->description.kind = format::DeviceKind::Gpu;
  device->description.sharesHostMemory = true;
  table.kernels[0]->flops = 400'000;
  Session session(load());
  CHECK(isRightAt(session, 200'000));
  CHECK(session.plan().sizesOf(0).flops == 5 * submissionFlops);
}

TEST_CASE_METHOD(OpenFixture, "memory does not grow with the shapes seen") {
  addProgram(800);
  Session session(load());
  for (std::size_t length = 2; length <= 1000; length += 2)
    resize(session, length);
  CHECK(device->allocations < 15);
  const int before = device->allocations;
  for (std::size_t i = 0; i < 40; ++i)
    CHECK(isRightAt(session, 2 * (i * 37 % (i % 2 == 0 ? 500 : 30))));
  CHECK(device->allocations == before);
}

TEST_CASE_METHOD(OpenFixture, "an open arena is split over small buffers") {
  device->description.maxAllocationBytes = 4096;
  Session session(load());
  CHECK(isRightAt(session, 1000));
  CHECK(session.plan().arenas().bufferBytes().size() == 3);
}

TEST_CASE_METHOD(OpenFixture, "after a refusal the earlier shapes hold") {
  // Right at the typical length, and too small beyond it.
  const auto spoilLifetime = [&] {
    program().extents.emplace_back(format::Operator::Constant, 32, 0);
    program().lifetimes[3] = {8, 0, 1};
  };
  Fault fault = Fault::Device;
  std::string complaint;
  SECTION("a binding") {
    device->description.maxBindingBytes = 1024;
    complaint = "input 'x': dimension 0 is 1000, but node '/add'";
  }
  SECTION("the device's memory") {
    device->room = 1024;
    complaint = "out of memory";
  }
  SECTION("a lifetime that does not grow") {
    spoilLifetime();
    fault = Fault::Input;
    complaint = "damaged";
  }
  Session session(load());
  CHECK(isRightAt(session, 6));
  CHECK_THAT(messageOf(fault, [&] { resize(session, 1000); }),
             ContainsSubstring(complaint));
  CHECK(runAsSet(session, 6) == expected(6));
}

TEST_CASE_METHOD(OpenFixture,
                 "scratch may be open, and is typical to a tuner") {
  for (const std::size_t target : {0, 1}) {
    format::VariantT &twice = variant(0, target);
    twice.scratch.push_back(
        std::make_unique<format::OperandT>(*table.kernels[0]->operands[2]));
    twice.launches.push_back(
        std::make_unique<format::LaunchT>(*twice.launches[0]));
    twice.launches[0]->arguments = {0, 1, 3, 4};
    twice.launches[1]->arguments = {4, 1, 3, 2};
  }
  Session session(load());
  for (const std::size_t length : {4, 5000}) {
    resize(session, length);
    CHECK(runAsSet(session, length).back() == (3 * (length - 2)) + weight[0]);
  }
  CHECK(typicalScratch(*table.kernels[0], *variant(0).scratch[0], {}) ==
        bytesOf(std::array{8}));
}

TEST_CASE_METHOD(OpenFixture, "large open tensors are borrowed if aligned") {
  Session session(load());
  CHECK(isRightAt(session, 1000));
  CHECK(device->borrowings == 0);
  constexpr std::size_t length = 1 << 18;
  resize(session, length);
  AlignedBytes x(4 * length, operandAlignment);
  AlignedBytes z(2 * length, operandAlignment);
  AlignedBytes room(16 + (4 * length), operandAlignment);
  const std::span<std::byte> y = room.bytes().subspan(16);
  for (const std::span<std::byte> input : {x.bytes(), y})
    std::ranges::copy(bytesOf(ramp(length)), input.begin());
  session.run(std::array<std::span<const std::byte>, 2>{x.bytes(), y},
              std::array{z.bytes()});
  CHECK(device->borrowings == 2);
  CHECK(std::ranges::equal(z.bytes(), bytesOf(expected(length))));
}

TEST_CASE_METHOD(OpenFixture, "an open tensor lies at a buffer's start") {
  const auto model = load();
  const auto state = std::make_shared<ResidentTensor>(model, 64);
  state->write(0, bytesOf(ramp(16)));
  Session session(model);
  session.attachInput(0, state);
  session.attachOutput(0, state);
  const auto run = [&](std::size_t length) {
    resize(session, length);
    const ByteVector y = bytesOf(ramp(length));
    session.run(std::array<std::span<const std::byte>, 2>{{{}, y}},
                std::array{std::span<std::byte>()});
  };
  run(4);
  Floats held(3);
  state->read(0, std::as_writable_bytes(std::span(held)));
  CHECK(held == Floats{0.5, 4.5, 2});
  CHECK_THAT(messageOf(Fault::Input, [&] { run(18); }),
             ContainsSubstring("expected 72 bytes (f32 18), but found 64"));
}

TEST_CASE_METHOD(OpenFixture, "every element of an open input is an index") {
  format::PortT &port = *program().inputs[1];
  port.type = format::ElementType::I32;
  port.index_ranges.push_back(std::make_unique<format::IndexRangeT>());
  port.index_ranges[0]->highest = std::bit_cast<std::int32_t>(18.0F);
  Session session(load());
  CHECK(isRightAt(session, 18));
  CHECK_THAT(messageOf(Fault::Input, [&] { isRightAt(session, 20); }),
             ContainsSubstring("at element 19"));
}

TEST_CASE_METHOD(OpenFixture, "a trace starts at the typical shapes") {
  const ByteVector x = bytesOf(ramp(8));
  ByteVector last;
  Session(load()).trace(std::array<std::span<const std::byte>, 2>{x, x},
                        [&](std::size_t step, const Session::Fetch &fetch) {
                          last = fetch(program().steps[step]->places[2], 16);
                        });
  CHECK(last == bytesOf(expected(8)));
}

TEST_CASE_METHOD(OpenFixture, "the C API gives shapes before a run") {
  addProgram(800).steps[0]->nodes = {"/long"};
  const tw::Model model(tw::Device(device->info().address), write().string());
  const tw_tensor_info &x = *model.info().inputs[0];
  CHECK(x.shape[0] == -1);
  CHECK(x.bytes == 32);
  CHECK(std::string(x.dimensions[0]->name) == "length");
  CHECK(x.dimensions[0]->highest == 1'000'000);
  CHECK(model.info().outputs[0]->shape[0] == -1);
  CHECK(model.info().outputs[0]->dimensions[0]->typical == 4);

  tw::Session session(model, TW_SESSION_PROFILE);
  CHECK(session.info().outputs[0]->shape[0] == 4);
  for (const std::int64_t length : {6, 600}) {
    session.setShapes({{length}, {length}});
    CHECK(session.steps().empty());
    CHECK_THROWS_WITH(session.setShapes({{3}, {3}}),
                      ContainsSubstring("/halve"));
    const tw_tensor_info &z = *session.info().outputs[0];
    CHECK(z.shape[0] == length / 2);
    CHECK(z.dimensions[0] == nullptr);
    const Floats input = ramp(length);
    Floats output(z.bytes / sizeof(float));
    session.run({tw::input(input), tw::input(input)}, {tw::output(output)});
    CHECK(output == expected(length));
    CHECK(std::string(session.steps().at(0)->nodes[0]) ==
          (length == 6 ? "/add" : "/long"));
  }
  CHECK(tw_session_set_shapes(session.get(), nullptr, 2) == TW_ERROR_USAGE);
  CHECK(tw_session_get_info(nullptr) == nullptr);
}
