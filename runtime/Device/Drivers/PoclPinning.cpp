// A native kernel is a host function that one of the driver's threads calls.
// Each waits for all the others, so that no thread can take two.

#include "runtime/Device/Drivers/OpenCL.h"

#include "runtime/System/Process.h"
#include "runtime/System/Threads.h"

#include <condition_variable>
#include <mutex>

namespace tilewright::opencl {
namespace {

/// Threads that are busy with other work may never arrive.
constexpr std::chrono::milliseconds patience{50};

struct Meeting {
  std::vector<unsigned> cores;
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t arrived = 0;
  bool isAbandoned = false;
};

void CL_CALLBACK attend(void *arguments) {
  Meeting &meeting = **static_cast<Meeting **>(arguments);
  std::unique_lock lock(meeting.mutex);
  const unsigned core = meeting.cores[meeting.arrived++];
  meeting.changed.notify_all();
  const auto isOver = [&] {
    return meeting.isAbandoned || meeting.arrived == meeting.cores.size();
  };
  if (!meeting.changed.wait_for(lock, patience, isOver))
    meeting.isAbandoned = true;
  if (!meeting.isAbandoned)
    pinThisThread(core);
}

} // namespace

void pinDriverThreads(cl_context context, cl_device_id device,
                      std::size_t threads) {
  Meeting meeting{allowedCores()};
  if (threads < 2 || threads != meeting.cores.size() ||
      !environmentVariable("POCL_AFFINITY").empty())
    return;
  Meeting *address = &meeting;
  std::vector<Handle<cl_command_queue>> queues;
  queues.reserve(threads);
  for (cl_int status = CL_SUCCESS;
       status == CL_SUCCESS && queues.size() < threads;) {
    Handle<cl_command_queue> queue(
        api().clCreateCommandQueue(context, device, 0, &status));
    if (status != CL_SUCCESS)
      break;
    status = api().clEnqueueNativeKernel(
        queue.get(), attend, static_cast<void *>(&address), sizeof(void *), 0,
        nullptr, nullptr, 0, nullptr, nullptr);
    api().clFlush(queue.get());
    queues.push_back(std::move(queue));
  }
  for (const Handle<cl_command_queue> &queue : queues)
    api().clFinish(queue.get());
}

} // namespace tilewright::opencl
