// An in-order OpenCL queue. Nothing blocks before finish(), and launches have
// events only when they are profiled.

#include "runtime/OpenCL/OpenCLDevice.h"

#include <algorithm>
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

class OpenCLQueue final : public Queue {
public:
  OpenCLQueue(Handle<cl_command_queue> queue, Profiling profiling)
      : queue(std::move(queue)), profiled(profiling == Profiling::On) {}

  void write(Location to, std::span<const std::byte> bytes) override {
    if (bytes.empty())
      return;
    checkQueued(api().clEnqueueWriteBuffer(queue.get(), handleOf(*to.buffer),
                                           CL_FALSE, to.offset, bytes.size(),
                                           bytes.data(), 0, nullptr, nullptr),
                "copy to the device");
  }

  void read(Location from, std::span<std::byte> bytes) override {
    if (bytes.empty())
      return;
    cl_event event = nullptr;
    checkQueued(api().clEnqueueReadBuffer(queue.get(), handleOf(*from.buffer),
                                          CL_FALSE, from.offset, bytes.size(),
                                          bytes.data(), 0, nullptr, &event),
                "copy from the device");
    lastCopy.reset(event);
  }

  void copy(Location from, Location to, std::uint64_t bytes) override {
    if (bytes == 0)
      return;
    cl_event event = nullptr;
    checkQueued(api().clEnqueueCopyBuffer(queue.get(), handleOf(*from.buffer),
                                          handleOf(*to.buffer), from.offset,
                                          to.offset, bytes, 0, nullptr, &event),
                "copy on the device");
    lastCopy.reset(event);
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
      cl_event event = nullptr;
      checkQueued(
          api().clEnqueueNDRangeKernel(queue.get(), bound.kernel.get(), 3,
                                       part > 0 ? offset.data() : nullptr,
                                       size.data(), bound.groupSize.data(), 0,
                                       nullptr, profiled ? &event : nullptr),
          "launch a kernel");
      if (profiled)
        events.emplace_back(event);
    }
    if (profiled)
      launches.push_back(std::move(events));
  }

  void flush() override {
    checkQueued(api().clFlush(queue.get()), "run the kernels");
  }

  void finish() override {
    checkQueued(api().clFinish(queue.get()), "run the kernels");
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
  /// Before throwing, waits for earlier work, which may use the host's memory.
  void checkQueued(cl_int status, const char *action) {
    if (status == CL_SUCCESS)
      return;
    api().clFinish(queue.get());
    launches.clear();
    lastCopy.reset();
    check(status, action);
  }

  Handle<cl_command_queue> queue;
  bool profiled;
  Handle<cl_event> lastCopy;
  /// For each launch, the event of each of its parts.
  std::vector<std::vector<Handle<cl_event>>> launches;
  std::vector<double> seconds;
};

} // namespace

std::unique_ptr<Queue> wrapQueue(Handle<cl_command_queue> queue,
                                 Profiling profiling) {
  return std::make_unique<OpenCLQueue>(std::move(queue), profiling);
}

} // namespace tilewright::opencl
