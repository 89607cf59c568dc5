// The OpenCL forms of the objects in Device.h, as the files of this folder
// share them.

#pragma once

#include "runtime/Device/Device.h"
#include "runtime/OpenCL/Api.h"
#include "runtime/System/HugePages.h"

#include <array>
#include <optional>

namespace tilewright::opencl {

struct OpenCLBuffer final : Buffer {
  /// The memory behind `handle`, where the runtime provides it.
  std::optional<HugePages> pages;
  Handle<cl_mem> handle;
};

inline cl_mem handleOf(const Buffer &buffer) {
  return static_cast<const OpenCLBuffer &>(buffer).handle.get();
}

/// Bytes that a command uses. With no buffer, the offset is a host address.
struct Touch {
  Location start;
  std::uint64_t bytes;
  Access access;
};

struct OpenCLDispatch final : Dispatch {
  Handle<cl_kernel> kernel;
  std::vector<Touch> touches;
  std::array<std::size_t, 3> globalSize = {};
  std::array<std::size_t, 3> groupSize = {};
};

std::unique_ptr<Device> createDevice(cl_platform_id platform, cl_device_id id,
                                     DeviceInfo info);

/// Builds a program that was created from source, SPIR-V or a binary.
/// `language` is a version such as CL1.2.
std::unique_ptr<Module> buildModule(Handle<cl_program> program,
                                    cl_device_id device,
                                    const std::string &language);

std::unique_ptr<Queue> wrapQueue(Handle<cl_command_queue> queue,
                                 cl_command_queue_properties properties);

} // namespace tilewright::opencl
