// Opens the ICD loader, and turns OpenCL's statuses into Errors.

#include "runtime/OpenCL/Api.h"

#include "runtime/Base/Error.h"
#include "runtime/Device/Device.h"
#include "runtime/System/Process.h"
#include "runtime/System/SharedLibrary.h"

namespace tilewright::opencl {
namespace {

struct Loader {
  Loader() {
    const SharedLibrary library = SharedLibrary::openCLLoader();
    if (!library)
      return;
    complete = true;
#define TILEWRIGHT_RESOLVE(name) resolve(library, #name, functions.name);
    TILEWRIGHT_OPENCL_FUNCTIONS(TILEWRIGHT_RESOLVE)
#undef TILEWRIGHT_RESOLVE
    functions.clCreateProgramWithIL =
        reinterpret_cast<decltype(Api::clCreateProgramWithIL)>(
            library.overridableSymbol("clCreateProgramWithIL"));
  }

  template <typename Function>
  void resolve(const SharedLibrary &library, const char *name,
               Function &function) {
    function = reinterpret_cast<Function>(library.overridableSymbol(name));
    complete = complete && function != nullptr;
  }

  Api functions = {};
  bool complete = false;
  ForkWatch origin;
};

const Loader &loader() {
  static const Loader instance;
  return instance;
}

/// What a forked process inherits is left as it is.
template <typename Function, typename Object>
void release(Function Api::*function, Object object) {
  if (!loader().origin.isInChild())
    (loader().functions.*function)(object);
}

std::string explain(cl_int status) {
  const std::string code = "status " + std::to_string(status);
  switch (status) {
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
  case CL_OUT_OF_HOST_MEMORY:
  case CL_INVALID_BUFFER_SIZE:
    return "(out of memory, " + code + "); free some or choose another device";
  case CL_OUT_OF_RESOURCES:
    return "(out of resources, " + code + "); choose another device";
  default:
    return "(" + code + "); update the driver or choose another device";
  }
}

} // namespace

bool isAvailable() { return loader().complete; }

const Api &api() {
  if (loader().origin.isInChild())
    throw forkError("OpenCL");
  return loader().functions;
}

void check(cl_int status, const char *action) {
  if (status != CL_SUCCESS)
    throw Error(Fault::Device, std::string("the OpenCL driver failed to ") +
                                   action + " " + explain(status));
}

void Release::operator()(cl_command_queue queue) const {
  release(&Api::clReleaseCommandQueue, queue);
}

void Release::operator()(cl_context context) const {
  release(&Api::clReleaseContext, context);
}

void Release::operator()(cl_event event) const {
  release(&Api::clReleaseEvent, event);
}

void Release::operator()(cl_kernel kernel) const {
  release(&Api::clReleaseKernel, kernel);
}

void Release::operator()(cl_mem buffer) const {
  release(&Api::clReleaseMemObject, buffer);
}

void Release::operator()(cl_program program) const {
  release(&Api::clReleaseProgram, program);
}

} // namespace tilewright::opencl
