// An OpenCL context on one device, and the buffers, programs and queues that it
// creates.

#include "runtime/OpenCL/OpenCLDevice.h"

#include "runtime/Base/Error.h"
#include "runtime/Device/Drivers/OpenCL.h"
#include "runtime/Device/Quirks.h"
#include "runtime/Package/Features.h"

#include <algorithm>
#include <bit>

namespace tilewright::opencl {
namespace {

class OpenCLDevice final : public Device {
public:
  OpenCLDevice(cl_platform_id platform, cl_device_id id, DeviceInfo info)
      : platform(platform), id(id), description(std::move(info)),
        platformName(
            queryText(api().clGetPlatformInfo, platform, CL_PLATFORM_NAME)) {
    const std::array<cl_context_properties, 3> properties = {
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform),
        0};
    context = create("open the device", api().clCreateContext,
                     properties.data(), 1, &id, nullptr, nullptr);
    if (has(DriverQuirk::LetsThreadsWander))
      pinDriverThreads(context.get(), id, description.identity.compute_units);
  }

  const DeviceInfo &info() const override { return description; }

  std::unique_ptr<Buffer> allocate(std::uint64_t bytes) const override {
    return createBuffer(bytes, CL_MEM_READ_WRITE);
  }

  std::unique_ptr<Buffer>
  upload(std::uint64_t bytes,
         const std::function<void(std::byte *)> &fill) const override {
    std::unique_ptr<Buffer> buffer = createBuffer(bytes, CL_MEM_READ_ONLY);
    if (bytes == 0)
      return buffer;
    const Handle<cl_command_queue> queue = createRawQueue(0);
    cl_int status = CL_SUCCESS;
    void *mapped = api().clEnqueueMapBuffer(
        queue.get(), handleOf(*buffer), CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION,
        0, bytes, 0, nullptr, nullptr, &status);
    check(status, "map a buffer");
    fill(static_cast<std::byte *>(mapped));
    check(api().clEnqueueUnmapMemObject(queue.get(), handleOf(*buffer), mapped,
                                        0, nullptr, nullptr),
          "upload a buffer");
    check(api().clFinish(queue.get()), "upload a buffer");
    return buffer;
  }

  std::unique_ptr<Buffer> borrow(std::span<const std::byte> memory,
                                 Access access) const override {
    if (description.kind != format::DeviceKind::Cpu ||
        std::bit_cast<std::uintptr_t>(memory.data()) % operandAlignment != 0)
      return nullptr;
    auto buffer = std::make_unique<OpenCLBuffer>();
    buffer->handle = create(
        "share a buffer", api().clCreateBuffer, context.get(),
        CL_MEM_USE_HOST_PTR |
            (access == Access::Read ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE),
        memory.size(), const_cast<std::byte *>(memory.data()));
    return buffer;
  }

  std::unique_ptr<Module> build(Variants variants) const override {
    if (variants.front()->format == format::CodeFormat::OpenCLSpirv)
      return buildModule(readSpirv(variants), id, languageFor(variants));
    std::string source =
        has(DriverQuirk::MisreadsRestrict) ? "#define restrict\n" : "";
    for (const format::VariantT *variant : variants)
      source.append(variantCode(*variant)).push_back('\n');
    const char *text = source.c_str();
    return buildModule(create("read a kernel", api().clCreateProgramWithSource,
                              context.get(), 1, &text, nullptr),
                       id, languageFor(variants));
  }

  std::unique_ptr<Module>
  rebuild(Variants variants, std::span<const std::byte> binary) const override {
    const auto *data = reinterpret_cast<const unsigned char *>(binary.data());
    const std::size_t size = binary.size();
    return buildModule(create("read a binary", api().clCreateProgramWithBinary,
                              context.get(), 1, &id, &size, &data, nullptr),
                       id, languageFor(variants));
  }

  bool benefitsFromBinaries() const override {
    return !has(DriverQuirk::KeepsOwnBinaries);
  }

  std::unique_ptr<Queue> createQueue(Profiling profiling) const override {
    const cl_command_queue_properties properties =
        profiling == Profiling::On ? CL_QUEUE_PROFILING_ENABLE
        : has(DriverQuirk::SleepsBetweenCommands)
            ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            : 0;
    return wrapQueue(createRawQueue(properties), properties);
  }

private:
  bool has(DriverQuirk quirk) const {
    return hasQuirk(quirk, platformName, description.kind);
  }

  /// Khronos's subgroup functions exist only in later versions of OpenCL C.
  std::string languageFor(Variants variants) const {
    for (const format::VariantT *variant : variants)
      if (std::ranges::count(variant->features, feature::openclSubgroups) != 0)
        return queryText(api().clGetDeviceInfo, id, CL_DEVICE_VERSION)
                       .starts_with("OpenCL 2")
                   ? "CL2.0"
                   : "CL3.0";
    return "CL1.2";
  }

  Handle<cl_program> readSpirv(Variants variants) const {
    auto read = reinterpret_cast<decltype(Api::clCreateProgramWithIL)>(
        api().clGetExtensionFunctionAddressForPlatform(
            platform, "clCreateProgramWithILKHR"));
    if (read == nullptr)
      read = api().clCreateProgramWithIL;
    if (read == nullptr || variants.size() != 1)
      throw Error(Fault::Device,
                  "the OpenCL loader cannot take this SPIR-V; update it");
    const std::vector<std::uint8_t> &code = variants.front()->code;
    return create("read a kernel", read, context.get(), code.data(),
                  code.size());
  }

  Handle<cl_command_queue>
  createRawQueue(cl_command_queue_properties properties) const {
    return create("create a queue", api().clCreateCommandQueue, context.get(),
                  id, properties);
  }

  std::unique_ptr<Buffer> createBuffer(std::uint64_t bytes,
                                       cl_mem_flags flags) const {
    checkAllocation(description, "a buffer", bytes);
    auto buffer = std::make_unique<OpenCLBuffer>();
    void *memory = nullptr;
    if (description.kind == format::DeviceKind::Cpu &&
        bytes >= HugePages::pageBytes / 8) {
      memory = buffer->pages.emplace(bytes).data();
      flags |= CL_MEM_USE_HOST_PTR;
    }
    // OpenCL has no empty buffers.
    buffer->handle =
        create("allocate a buffer", api().clCreateBuffer, context.get(), flags,
               std::max(bytes, operandAlignment), memory);
    return buffer;
  }

  cl_platform_id platform;
  cl_device_id id;
  DeviceInfo description;
  std::string platformName;
  Handle<cl_context> context;
};

} // namespace

std::unique_ptr<Device> createDevice(cl_platform_id platform, cl_device_id id,
                                     DeviceInfo info) {
  return std::make_unique<OpenCLDevice>(platform, id, std::move(info));
}

} // namespace tilewright::opencl
