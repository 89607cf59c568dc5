// An OpenCL queue. Nothing blocks before finish(), and launches have events
// only when they are profiled, or may run out of order.

#include "runtime/OpenCL/Waves.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tilewright::opencl {
namespace {

double secondsOf(cl_event event) {
  const auto at = [&](cl_profiling_info moment) {
    return query<cl_ulong>(api().clGetEventProfilingInfo, event, moment);
  };
  const cl_ulong start = at(CL_PROFILING_COMMAND_START);
  const cl_ulong end = std::max(start, at(CL_PROFILING_COMMAND_END));
  return static_cast<double>(end - start) * 1e-9;
}

Touch touchOfHost(std::span<const std::byte> bytes, Access access) {
  return {{nullptr, std::bit_cast<std::uintptr_t>(bytes.data())},
          bytes.size(),
          access};
}

class OpenCLQueue final : public Queue {
public:
  OpenCLQueue(Handle<cl_command_queue> queue,
              cl_command_queue_properties properties)
      : queue(std::move(queue)),
        profiled((properties & CL_QUEUE_PROFILING_ENABLE) != 0) {
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
      waves.emplace();
  }

  void write(Location to, std::span<const std::byte> bytes) override {
    if (!bytes.empty())
      enqueue("copy to the device",
              std::array{touchOfHost(bytes, Access::Read),
                         Touch{to, bytes.size(), Access::Write}},
              nullptr, api().clEnqueueWriteBuffer, handleOf(*to.buffer),
              CL_FALSE, to.offset, bytes.size(), bytes.data());
  }

  void read(Location from, std::span<std::byte> bytes) override {
    if (!bytes.empty())
      enqueue("copy from the device",
              std::array{Touch{from, bytes.size(), Access::Read},
                         touchOfHost(bytes, Access::Write)},
              &lastCopy, api().clEnqueueReadBuffer, handleOf(*from.buffer),
              CL_FALSE, from.offset, bytes.size(), bytes.data());
  }

  void copy(Location from, Location to, std::uint64_t bytes) override {
    if (bytes != 0)
      enqueue("copy on the device",
              std::array{Touch{from, bytes, Access::Read},
                         Touch{to, bytes, Access::Write}},
              &lastCopy, api().clEnqueueCopyBuffer, handleOf(*from.buffer),
              handleOf(*to.buffer), from.offset, to.offset, bytes);
  }

  void launch(const Dispatch &dispatch) override {
    const auto &bound = static_cast<const OpenCLDispatch &>(dispatch);
    std::vector<Handle<cl_event>> events;
    const std::size_t width = bound.groupSize[0];
    const auto start = [&](std::uint32_t part) {
      return width * bound.firstGroup(part, bound.globalSize[0] / width);
    };
    // OpenCL 1.2 refuses a launch of no work-items.
    const bool isEmpty = std::ranges::count(bound.globalSize, 0U) > 0;
    for (std::uint32_t part = 0; !isEmpty && part < bound.parts; ++part) {
      if (part > 0)
        flush();
      const std::array<std::size_t, 3> offset = {start(part), 0, 0};
      std::array<std::size_t, 3> size = bound.globalSize;
      size[0] = start(part + 1) - offset[0];
      enqueue("launch a kernel", bound.touches,
              profiled ? &events.emplace_back() : nullptr,
              api().clEnqueueNDRangeKernel, bound.kernel.get(), 3U,
              part > 0 ? offset.data() : nullptr, size.data(),
              bound.groupSize.data());
    }
    if (profiled)
      launches.push_back(std::move(events));
  }

  void flush() override {
    checkQueued(api().clFlush(queue.get()), "run the kernels");
  }

  void finish() override {
    checkQueued(api().clFinish(queue.get()), "run the kernels");
    if (waves)
      waves.emplace();
    // A driver that has lost its device may say so only through events.
    if (const Handle<cl_event> event = std::move(lastCopy))
      checkQueued(query<cl_int>(api().clGetEventInfo, event.get(),
                                CL_EVENT_COMMAND_EXECUTION_STATUS),
                  "run the kernels");
    seconds.clear();
    for (const auto &parts : std::exchange(launches, {})) {
      seconds.push_back(0);
      for (const Handle<cl_event> &event : parts)
        seconds.back() += secondsOf(event.get());
    }
  }

  std::span<const double> launchSeconds() const override { return seconds; }

private:
  /// Calls one of the clEnqueue functions. `kept` may be null, or else gets the
  /// command's event.
  void enqueue(const char *action, std::span<const Touch> touches,
               Handle<cl_event> *kept, auto function, auto... arguments) {
    const std::span<const cl_event> awaited =
        waves ? waves->admit(touches) : std::span<const cl_event>();
    cl_event event = nullptr;
    checkQueued(function(queue.get(), arguments...,
                         static_cast<cl_uint>(awaited.size()),
                         awaited.empty() ? nullptr : awaited.data(),
                         waves || kept != nullptr ? &event : nullptr),
                action);
    if (kept != nullptr)
      kept->reset(event);
    if (waves && kept != nullptr)
      api().clRetainEvent(event);
    if (waves)
      waves->add(Handle<cl_event>(event));
  }

  /// Before throwing, waits for earlier work, which may use the host's memory.
  void checkQueued(cl_int status, const char *action) {
    if (status == CL_SUCCESS)
      return;
    api().clFinish(queue.get());
    launches.clear();
    lastCopy.reset();
    if (waves)
      waves.emplace();
    check(status, action);
  }

  Handle<cl_command_queue> queue;
  bool profiled;
  /// Only if the queue is out of order.
  std::optional<Waves> waves;
  Handle<cl_event> lastCopy;
  /// For each launch, the event of each of its parts.
  std::vector<std::vector<Handle<cl_event>>> launches;
  std::vector<double> seconds;
};

} // namespace

std::unique_ptr<Queue> wrapQueue(Handle<cl_command_queue> queue,
                                 cl_command_queue_properties properties) {
  return std::make_unique<OpenCLQueue>(std::move(queue), properties);
}

} // namespace tilewright::opencl
