// An OpenCL layer that makes a sound driver misbehave as $PROBE says:
//
// - small-groups: every built kernel allows only 32 work-items;
// - small-buffers: a buffer holds at most 64 KiB;
// - lost: the device is lost, which shows only in events;
// - fail N, fail from N: call number N fails, or every call from it onwards;
// - wrong: each array that is read back has a wrong first number;
// - wrong-alone, wrong-binary: the same, but only after a launch in groups of
//   one, or only while the latest program came from a binary;
// - zeros: it holds nothing but zeros;
// - no-binary, no-source: programs of that kind are rejected;
// - no-clock: every event's times are zero;
// - others-hang, others-crash, others-idle, others-lag: so does each launch,
//   unless its program's source holds the text $PROBE_SPARED;
// - others-reset: such a launch crashes, and the next process in its folder
//   cannot open the device;
// - crash, crash-listing: building a program, or listing devices, ends the
// process;
// - rough: f32 division and square roots are two ulps too small.
//
// With $PROBE_GPU set, the device says that it is a GPU; "watch" then notes
// each flush. With "count" or "fail", it prints at the end how many calls there
// were, and how many objects were never released.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <tuple>

#include <regex>
#include <unistd.h>

namespace {

cl_icd_dispatch real;
cl_icd_dispatch altered;
cl_icd_dispatch faulty;

constexpr const char *resetMark = "device-is-resetting";

int calls = 0;
int liveObjects = 0;
bool launchedAlone = false;
bool builtFromBinary = false;

std::string_view fault() {
  const char *chosen = std::getenv("PROBE");
  return chosen != nullptr ? chosen : "";
}

bool playsGpu() { return std::getenv("PROBE_GPU") != nullptr; }

void crashIf(std::string_view chosen) {
  if (fault() != chosen)
    return;
  std::fputs("probe: crash\n", stderr);
  std::abort();
}

template <typename Value>
void replaceIf(bool condition, void *answer, Value value) {
  if (condition && answer != nullptr)
    std::memcpy(answer, &value, sizeof value);
}

cl_int getKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                              cl_kernel_work_group_info name, size_t size,
                              void *answer, size_t *used) {
  const cl_int status =
      real.clGetKernelWorkGroupInfo(kernel, device, name, size, answer, used);
  replaceIf(name == CL_KERNEL_WORK_GROUP_SIZE && fault() == "small-groups",
            answer, size_t{32});
  return status;
}

cl_int getDeviceInfo(cl_device_id device, cl_device_info name, size_t size,
                     void *answer, size_t *used) {
  const cl_int status = real.clGetDeviceInfo(device, name, size, answer, used);
  replaceIf(name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && fault() == "small-buffers",
            answer, cl_ulong{65536});
  replaceIf(name == CL_DEVICE_TYPE && playsGpu(), answer,
            cl_device_type{CL_DEVICE_TYPE_GPU});
  return status;
}

cl_int getEventInfo(cl_event event, cl_event_info name, size_t size,
                    void *answer, size_t *used) {
  const cl_int status = real.clGetEventInfo(event, name, size, answer, used);
  replaceIf(name == CL_EVENT_COMMAND_EXECUTION_STATUS && fault() == "lost",
            answer, cl_int{CL_OUT_OF_RESOURCES});
  return status;
}

cl_int getEventTime(cl_event event, cl_profiling_info name, size_t size,
                    void *answer, size_t *used) {
  const cl_int status =
      real.clGetEventProfilingInfo(event, name, size, answer, used);
  replaceIf(fault() == "no-clock", answer, cl_ulong{0});
  return status;
}

cl_int getDevices(cl_platform_id platform, cl_device_type type, cl_uint room,
                  cl_device_id *devices, cl_uint *count) {
  crashIf("crash-listing");
  static const bool isResetting =
      fault() == "others-reset" && ::unlink(resetMark) == 0;
  return isResetting
             ? CL_DEVICE_NOT_FOUND
             : real.clGetDeviceIDs(platform, type, room, devices, count);
}

bool isSpared(cl_kernel kernel) {
  cl_program program = nullptr;
  real.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program),
                       static_cast<void *>(&program), nullptr);
  size_t size = 0;
  real.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &size);
  std::string source(size, ' ');
  real.clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source.data(),
                        nullptr);
  return source.find(std::getenv("PROBE_SPARED")) != std::string::npos;
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
              const size_t *offset, const size_t *items, const size_t *group,
              cl_uint waits, const cl_event *waitList, cl_event *event) {
  launchedAlone = group[0] == 1;
  if (fault().starts_with("others-") && !isSpared(kernel)) {
    if (fault() == "others-reset")
      std::ofstream(resetMark).flush();
    if (fault() == "others-crash" || fault() == "others-reset")
      std::abort();
    if (fault() == "others-idle")
      return real.clEnqueueMarkerWithWaitList(queue, waits, waitList, event);
    while (fault() == "others-hang")
      ::pause();
    ::usleep(50'000);
  }
  return real.clEnqueueNDRangeKernel(queue, kernel, axes, offset, items, group,
                                     waits, waitList, event);
}

cl_int flush(cl_command_queue queue) {
  if (playsGpu() && fault() == "watch")
    std::fputs("probe: submission\n", stderr);
  return real.clFlush(queue);
}

cl_int readBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                  size_t offset, size_t size, void *to, cl_uint waits,
                  const cl_event *waitList, cl_event *event) {
  const bool lies = fault() == "wrong" || fault() == "zeros" ||
                    (fault() == "wrong-alone" && launchedAlone) ||
                    (fault() == "wrong-binary" && builtFromBinary);
  const cl_int status =
      real.clEnqueueReadBuffer(queue, buffer, lies ? CL_TRUE : blocks, offset,
                               size, to, waits, waitList, event);
  replaceIf(lies && size >= sizeof(float), to, 1234.5F);
  if (fault() == "zeros")
    std::memset(to, 0, size);
  return status;
}

cl_program readSource(cl_context context, cl_uint count, const char **texts,
                      const size_t *sizes, cl_int *status) {
  builtFromBinary = false;
  crashIf("crash");
  if (fault() == "rough") {
    const std::string source = std::regex_replace(
        texts[0], std::regex(R"((float\d* \w+ = )(\S+ / \S+|sqrt\(\w+\));)"),
        "$1($2) * 0x1.fffffcp-1f;");
    const char *text = source.c_str();
    return real.clCreateProgramWithSource(context, 1, &text, nullptr, status);
  }
  if (fault() != "no-source")
    return real.clCreateProgramWithSource(context, count, texts, sizes, status);
  *status = CL_COMPILER_NOT_AVAILABLE;
  return nullptr;
}

cl_program readBinary(cl_context context, cl_uint count,
                      const cl_device_id *devices, const size_t *sizes,
                      const unsigned char **binaries, cl_int *statuses,
                      cl_int *status) {
  builtFromBinary = true;
  if (fault() != "no-binary")
    return real.clCreateProgramWithBinary(context, count, devices, sizes,
                                          binaries, statuses, status);
  *status = CL_INVALID_BINARY;
  return nullptr;
}

bool failsNow() {
  const std::string_view text = fault();
  ++calls;
  if (!text.starts_with("fail "))
    return false;
  const long first = std::strtol(&text[text.rfind(' ')], nullptr, 10);
  return text.starts_with("fail from") ? calls >= first : calls == first;
}

template <auto Member, typename Result, typename... Arguments>
Result call(Arguments... arguments) {
  auto last = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
  const bool fails = failsNow();
  if constexpr (std::is_pointer_v<Result>) {
    replaceIf(fails, last, cl_int{CL_OUT_OF_RESOURCES});
    Result made = fails ? nullptr : (altered.*Member)(arguments...);
    liveObjects += made != nullptr && !std::is_same_v<Result, void *>;
    return made;
  } else {
    // Work that was queued must end either way, as it uses the caller's memory.
    if (fails && !std::is_same_v<decltype(last), cl_command_queue>)
      return CL_OUT_OF_RESOURCES;
    const cl_int status = (altered.*Member)(arguments...);
    if constexpr (std::is_same_v<decltype(last), cl_event *>)
      liveObjects += status == CL_SUCCESS && last != nullptr;
    return fails ? CL_OUT_OF_RESOURCES : status;
  }
}

template <auto Member, typename Object>
cl_int release(Object object) {
  --liveObjects;
  return (real.*Member)(object);
}

template <auto... Members>
void countCalls() {
  ((faulty.*Members = call<Members>), ...);
}

template <auto... Members>
void countReleases() {
  ((faulty.*Members = release<Members>), ...);
}

void printCounts() {
  std::fprintf(stderr, "probe: %d calls, %d leaks\n", calls, liveObjects);
}

void injectFailures() {
  using D = cl_icd_dispatch;
  countCalls<
      &D::clBuildProgram, &D::clCreateBuffer, &D::clCreateCommandQueue,
      &D::clCreateContext, &D::clCreateKernel, &D::clCreateProgramWithBinary,
      &D::clCreateProgramWithSource, &D::clEnqueueCopyBuffer,
      &D::clEnqueueMapBuffer, &D::clEnqueueNDRangeKernel,
      &D::clEnqueueNativeKernel, &D::clEnqueueReadBuffer,
      &D::clEnqueueUnmapMemObject, &D::clEnqueueWriteBuffer, &D::clFinish,
      &D::clFlush, &D::clGetDeviceIDs, &D::clGetDeviceInfo, &D::clGetEventInfo,
      &D::clGetEventProfilingInfo, &D::clGetKernelInfo,
      &D::clGetKernelWorkGroupInfo, &D::clGetPlatformIDs, &D::clGetPlatformInfo,
      &D::clGetProgramBuildInfo, &D::clGetProgramInfo, &D::clSetKernelArg>();
  countReleases<&D::clReleaseCommandQueue, &D::clReleaseContext,
                &D::clReleaseEvent, &D::clReleaseKernel, &D::clReleaseMemObject,
                &D::clReleaseProgram>();
  std::atexit(printCounts);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): as the header declares them.
cl_int clGetLayerInfo(cl_layer_info param_name, size_t /*size*/,
                      void *param_value, size_t * /*used*/) {
  replaceIf(param_name == CL_LAYER_API_VERSION, param_value,
            cl_layer_api_version{CL_LAYER_API_VERSION_100});
  return param_name == CL_LAYER_API_VERSION ? CL_SUCCESS : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret,
                   const cl_icd_dispatch **layer_dispatch_ret) {
  real = altered = *target_dispatch;
  altered.clGetKernelWorkGroupInfo = getKernelWorkGroupInfo;
  altered.clGetDeviceIDs = getDevices;
  altered.clGetDeviceInfo = getDeviceInfo;
  altered.clGetEventInfo = getEventInfo;
  altered.clGetEventProfilingInfo = getEventTime;
  altered.clEnqueueNDRangeKernel = launch;
  altered.clEnqueueReadBuffer = readBuffer;
  altered.clFlush = flush;
  altered.clCreateProgramWithSource = readSource;
  altered.clCreateProgramWithBinary = readBinary;
  faulty = altered;
  if (fault() == "count" || fault().starts_with("fail "))
    injectFailures();
  *num_entries_ret = num_entries;
  *layer_dispatch_ret = &faulty;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
