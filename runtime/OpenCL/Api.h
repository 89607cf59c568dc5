// The OpenCL 1.2 functions that the runtime calls, found in the ICD loader when
// the program runs, and owning handles for what they create.

#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace tilewright::opencl {

#define TILEWRIGHT_OPENCL_FUNCTIONS(X)                                         \
  X(clBuildProgram)                                                            \
  X(clCreateBuffer)                                                            \
  X(clCreateCommandQueue)                                                      \
  X(clCreateContext)                                                           \
  X(clCreateKernel)                                                            \
  X(clCreateProgramWithBinary)                                                 \
  X(clCreateProgramWithSource)                                                 \
  X(clEnqueueCopyBuffer)                                                       \
  X(clEnqueueMapBuffer)                                                        \
  X(clEnqueueNDRangeKernel)                                                    \
  X(clEnqueueNativeKernel)                                                     \
  X(clEnqueueReadBuffer)                                                       \
  X(clEnqueueUnmapMemObject)                                                   \
  X(clEnqueueWriteBuffer)                                                      \
  X(clFinish)                                                                  \
  X(clFlush)                                                                   \
  X(clGetDeviceIDs)                                                            \
  X(clGetDeviceInfo)                                                           \
  X(clGetEventInfo)                                                            \
  X(clGetEventProfilingInfo)                                                   \
  X(clGetExtensionFunctionAddressForPlatform)                                  \
  X(clGetKernelInfo)                                                           \
  X(clGetKernelWorkGroupInfo)                                                  \
  X(clGetPlatformIDs)                                                          \
  X(clGetPlatformInfo)                                                         \
  X(clGetProgramBuildInfo)                                                     \
  X(clGetProgramInfo)                                                          \
  X(clReleaseCommandQueue)                                                     \
  X(clReleaseContext)                                                          \
  X(clReleaseEvent)                                                            \
  X(clReleaseKernel)                                                           \
  X(clReleaseMemObject)                                                        \
  X(clReleaseProgram)                                                          \
  X(clRetainEvent)                                                             \
  X(clSetKernelArg)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is being declared.
#define TILEWRIGHT_DECLARE(name) decltype(&::name) name;
  TILEWRIGHT_OPENCL_FUNCTIONS(TILEWRIGHT_DECLARE)
#undef TILEWRIGHT_DECLARE
  /// From OpenCL 2.1, so it may be null.
  cl_program (*clCreateProgramWithIL)(cl_context, const void *, std::size_t,
                                      cl_int *);
};

/// Whether the machine has a loader with all the functions.
bool isAvailable();

/// Only if isAvailable().
const Api &api();

/// Throws "the OpenCL driver failed to <action>" unless `status` is success.
void check(cl_int status, const char *action);

struct Release {
  void operator()(cl_command_queue queue) const;
  void operator()(cl_context context) const;
  void operator()(cl_event event) const;
  void operator()(cl_kernel kernel) const;
  void operator()(cl_mem buffer) const;
  void operator()(cl_program program) const;
};

template <typename Pointer>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Release>;

/// Calls a clCreate function, whose last parameter receives its status.
template <typename Function, typename... Arguments>
auto create(const char *action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto *object = function(arguments..., &status);
  check(status, action);
  return Handle<decltype(object)>(object);
}

/// Calls a clGet...Info function for a value of fixed size.
template <typename Value, typename Function, typename... Arguments>
Value query(Function function, Arguments... arguments) {
  Value value{};
  check(function(arguments..., sizeof(Value), static_cast<void *>(&value),
                 nullptr),
        "answer a query");
  return value;
}

/// Calls a clGet...Info function for a list.
template <typename Item, typename Function, typename... Arguments>
std::vector<Item> queryList(Function function, Arguments... arguments) {
  std::size_t bytes = 0;
  check(function(arguments..., 0, nullptr, &bytes), "answer a query");
  std::vector<Item> items(bytes / sizeof(Item));
  if (!items.empty())
    check(function(arguments..., bytes, items.data(), nullptr),
          "answer a query");
  return items;
}

template <typename Function, typename... Arguments>
std::string queryText(Function function, Arguments... arguments) {
  std::vector<char> text = queryList<char>(function, arguments...);
  text.push_back('\0');
  return text.data();
}

} // namespace tilewright::opencl
