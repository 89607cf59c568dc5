// Builds an OpenCL program, and binds its kernels' arguments by operand
// convention 1.

#include "runtime/Base/Error.h"
#include "runtime/OpenCL/OpenCLDevice.h"
#include "runtime/Package/ElementType.h"

#include <limits>
#include <sstream>

namespace tilewright::opencl {
namespace {

/// The line of a build log that best explains a failure.
std::string firstError(const std::string &log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);)
    if (line.find("error") != std::string::npos)
      return line;
  return log.substr(0, log.find('\n'));
}

template <typename Value>
void setArgument(cl_kernel kernel, cl_uint index, const Value &value) {
  check(api().clSetKernelArg(kernel, index, sizeof(Value),
                             static_cast<const void *>(&value)),
        "set a kernel's argument");
}

cl_uint elementOffset(const Argument &argument) {
  const std::uint64_t offset =
      argument.location.offset / elementBytes(argument.type);
  if (offset > std::numeric_limits<cl_uint>::max())
    throw Error(Fault::Device, "a tensor lies more than 2^32 elements into its "
                               "buffer; use a smaller shape");
  return static_cast<cl_uint>(offset);
}

class OpenCLModule final : public Module {
public:
  OpenCLModule(Handle<cl_program> program, cl_device_id device)
      : program(std::move(program)), device(device) {}

  void checkLaunch(const format::LaunchT &launch) const override {
    const Handle<cl_kernel> kernel = createKernel(launch);
    const auto refuse = [&](const char *reason) {
      return Error(Fault::Device, "entry point " + launch.entry + " " + reason);
    };
    if (query<cl_uint>(api().clGetKernelInfo, kernel.get(),
                       CL_KERNEL_NUM_ARGS) != 2 * launch.arguments.size())
      throw refuse("has the wrong number of parameters");
    if (!allowsGroup(kernel.get(), launch.group_size))
      throw refuse("needs a larger work-group than the device allows it");
    if (query<cl_ulong>(api().clGetKernelWorkGroupInfo, kernel.get(), device,
                        CL_KERNEL_LOCAL_MEM_SIZE) >
        query<cl_ulong>(api().clGetDeviceInfo, device,
                        CL_DEVICE_LOCAL_MEM_SIZE))
      throw refuse("needs more local memory than the device has");
  }

  std::unique_ptr<Dispatch>
  bind(const format::LaunchT &launch, std::span<const Argument> arrays,
       std::uint32_t groups, std::unique_ptr<Dispatch> spare) const override {
    auto dispatch = reuseOrMake<OpenCLDispatch>(std::move(spare));
    if (!dispatch->kernel)
      dispatch->kernel = createKernel(launch);
    cl_uint parameter = 0;
    dispatch->touches.clear();
    for (const std::uint32_t index : launch.arguments) {
      const Argument &argument = arrays[index];
      dispatch->touches.push_back(
          {argument.location, argument.bytes,
           index == launch.arguments.back() || argument.holdsFaultWords
               ? Access::Write
               : Access::Read});
      setArgument(dispatch->kernel.get(), parameter++,
                  handleOf(*argument.location.buffer));
      setArgument(dispatch->kernel.get(), parameter++, elementOffset(argument));
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      dispatch->groupSize[axis] = launch.group_size[axis];
      dispatch->globalSize[axis] = dispatch->groupSize[axis] *
                                   (axis == 0 ? groups : launch.groups[axis]);
    }
    return dispatch;
  }

  std::vector<std::byte> binary() const override {
    std::vector<std::byte> bytes(query<std::size_t>(
        api().clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES));
    std::byte *destination = bytes.data();
    check(api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES,
                                 sizeof destination,
                                 static_cast<void *>(&destination), nullptr),
          "give a binary");
    return bytes;
  }

private:
  Handle<cl_kernel> createKernel(const format::LaunchT &launch) const {
    return create("find a kernel's entry point", api().clCreateKernel,
                  program.get(), launch.entry.c_str());
  }

  /// A kernel that uses many registers allows less than its device advertises.
  bool allowsGroup(cl_kernel kernel,
                   const std::vector<std::uint32_t> &size) const {
    const auto limits = queryList<std::size_t>(api().clGetDeviceInfo, device,
                                               CL_DEVICE_MAX_WORK_ITEM_SIZES);
    std::uint64_t items = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (size[axis] > limits.at(axis))
        return false;
      items *= size[axis];
    }
    return items <= query<std::size_t>(api().clGetKernelWorkGroupInfo, kernel,
                                       device, CL_KERNEL_WORK_GROUP_SIZE);
  }

  Handle<cl_program> program;
  cl_device_id device;
};

} // namespace

std::unique_ptr<Module> buildModule(Handle<cl_program> program,
                                    cl_device_id device,
                                    const std::string &language) {
  // Some drivers print warnings themselves, and the runtime must stay silent.
  const std::string options = "-w -cl-std=" + language;
  const cl_int status = api().clBuildProgram(program.get(), 1, &device,
                                             options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE)
    throw Error(
        Fault::Device,
        "the driver's compiler says: " +
            firstError(queryText(api().clGetProgramBuildInfo, program.get(),
                                 device, CL_PROGRAM_BUILD_LOG)));
  check(status, "build a kernel");
  return std::make_unique<OpenCLModule>(std::move(program), device);
}

} // namespace tilewright::opencl
