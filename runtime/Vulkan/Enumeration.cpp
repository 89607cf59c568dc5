// Lists Vulkan devices, and describes each as a DeviceInfo.

#include "runtime/Vulkan/Enumeration.h"

#include "runtime/Device/Drivers/Vulkan.h"
#include "runtime/Device/Quirks.h"
#include "runtime/Package/Features.h"
#include "runtime/Package/Variant.h"
#include "runtime/Vulkan/CooperativeMatrix.h"
#include "runtime/Vulkan/VulkanDevice.h"

#include <algorithm>
#include <optional>
#include <set>

namespace tilewright::vulkan {
namespace {

/// What one device answers. The structures of extensions that it lacks stay
/// zero.
class Survey {
public:
  Survey(VkPhysicalDevice device, std::uint32_t version)
      : device(device), extensions(listExtensions(
                            vkEnumerateDeviceExtensionProperties, device)) {
    chain(all, subgroups);
    chain(all, memory);
    // A driver need not list an extension that its version of Vulkan includes.
    if (version >= VK_API_VERSION_1_3)
      extensions.insert(VK_KHR_MAINTENANCE_4_EXTENSION_NAME);
    ask(all, VK_KHR_MAINTENANCE_4_EXTENSION_NAME, buffers);
    ask(all, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, driver);
    ask(all, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, floats);
    ask(all, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, sizes);
    vendor.forEach([&](auto name, auto &answer) { ask(all, name, answer); });
    vkGetPhysicalDeviceProperties2(device, &all);
    ask(features, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, halves);
    ask(features, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dots);
    ask(features, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, matrices);
    vkGetPhysicalDeviceFeatures2(device, &features);
  }

  DeviceInfo describe() const {
    const VkPhysicalDeviceProperties &basics = all.properties;
    const VkPhysicalDeviceLimits &limits = basics.limits;
    DeviceInfo info;
    info.identity.api = "vulkan";
    info.identity.vendor = std::to_string(basics.vendorID);
    info.identity.hardware_id = std::to_string(basics.deviceID);
    info.identity.name = normalizeName(basics.deviceName);
    info.identity.compute_units = vendor.computeUnits();
    info.identity.driver =
        normalizeName(std::string(driver.driverName) + " " + driver.driverInfo +
                      " " + std::to_string(basics.driverVersion));
    info.family = familyOfVendor(basics.vendorID);
    info.kind = basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU
                    ? format::DeviceKind::Cpu
                : basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_OTHER
                    ? format::DeviceKind::Other
                    : format::DeviceKind::Gpu;

    info.sharesHostMemory =
        basics.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    info.subgroupSize = subgroups.subgroupSize;
    info.maxGroupSize = std::min(limits.maxComputeWorkGroupInvocations,
                                 limits.maxComputeWorkGroupSize[0]);
    info.localMemoryBytes = limits.maxComputeSharedMemorySize;
    info.maxAllocationBytes =
        std::min(memory.maxMemoryAllocationSize, buffers.maxBufferSize) -
        bufferSlack;
    info.maxBindingBytes = limits.maxStorageBufferRange;
    info.maxBindings = std::min(limits.maxPerStageDescriptorStorageBuffers,
                                limits.maxDescriptorSetStorageBuffers);
    info.alignment =
        std::max(operandAlignment, limits.minStorageBufferOffsetAlignment);
    info.features = featureNames(info.kind);
    return info;
  }

private:
  void ask(auto &head, const char *extension, auto &answer) const {
    if (extensions.contains(extension))
      chain(head, answer);
  }

  std::vector<std::string> featureNames(format::DeviceKind kind) const {
    std::vector<std::string> names = matrixShapes();
    const auto add = [&](std::string_view name, bool present) {
      if (present)
        names.emplace_back(name);
    };
    add(feature::vulkanDoubles, features.features.shaderFloat64 != 0);
    add(feature::vulkanHalves, halves.shaderFloat16 != 0);
    add(feature::vulkanDots, dots.shaderIntegerDotProduct != 0);
    add(feature::vulkanSpecialFloats,
        floats.shaderSignedZeroInfNanPreserveFloat32 != 0);
    add(feature::vulkanSpecialHalves,
        floats.shaderSignedZeroInfNanPreserveFloat16 != 0);
    add(feature::vulkanSpecialDoubles,
        floats.shaderSignedZeroInfNanPreserveFloat64 != 0);
    constexpr auto apart = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
    add(feature::vulkanExactHalves,
        halves.shaderFloat16 != 0 &&
            floats.shaderSignedZeroInfNanPreserveFloat16 != 0 &&
            floats.shaderRoundingModeRTEFloat16 != 0 &&
            floats.shaderDenormPreserveFloat16 != 0 &&
            floats.roundingModeIndependence == apart &&
            floats.denormBehaviorIndependence == apart);
    add(feature::vulkanSubgroups,
        (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
            (subgroups.supportedOperations &
             VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0);
    add(feature::vulkanLongLoops,
        !hasQuirk(DriverQuirk::EndsLongLoops, driver.driverName, kind));
    return names;
  }

  /// Vulkan 1.3 guarantees the memory model and the control of subgroups that
  /// matrices need.
  std::vector<std::string> matrixShapes() const {
    // Debian 12's volk predates this function.
    const auto list =
        reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
            vkGetInstanceProcAddr(
                instance(),
                "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    std::vector<std::string> names;
    if (list == nullptr || matrices.cooperativeMatrix == 0 ||
        halves.shaderFloat16 == 0 ||
        all.properties.apiVersion < VK_API_VERSION_1_3 ||
        (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0)
      return names;
    const VkCooperativeMatrixPropertiesKHR blank = {
        .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
        .scope = VK_SCOPE_SUBGROUP_KHR};
    for (const auto &shape : enumerate(blank, list, device))
      if (shape.scope == VK_SCOPE_SUBGROUP_KHR &&
          shape.saturatingAccumulation == 0 &&
          shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
          shape.BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
          shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
          shape.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR)
        names.push_back(feature::matrix(feature::vulkanMatrices, shape.MSize,
                                        shape.NSize, shape.KSize));
    return names;
  }

  VkPhysicalDevice device;
  std::set<std::string> extensions;
  VkPhysicalDeviceProperties2 all = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceSubgroupProperties subgroups = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties memory = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
      .maxBufferSize = UINT64_MAX};
  VkPhysicalDeviceDriverProperties driver = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
      .driverID = VK_DRIVER_ID_MAX_ENUM};
  VkPhysicalDeviceFloatControlsProperties floats = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VendorProperties vendor;
  VkPhysicalDeviceFeatures2 features = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceShaderFloat16Int8Features halves = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
};

std::optional<Adapter> adapterOf(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties2 basics = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  vkGetPhysicalDeviceProperties2(device, &basics);
  const auto families =
      enumerate(VkQueueFamilyProperties{},
                vkGetPhysicalDeviceQueueFamilyProperties, device);
  const auto family = std::ranges::find_if(families, [](const auto &candidate) {
    return (candidate.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (basics.properties.apiVersion < VK_API_VERSION_1_1 ||
      family == families.end())
    return std::nullopt;
  return Adapter{device,
                 Survey(device, basics.properties.apiVersion).describe(),
                 static_cast<std::uint32_t>(family - families.begin()),
                 family->timestampValidBits,
                 basics.properties.limits.timestampPeriod * 1e-9};
}

} // namespace

std::vector<AvailableDevice> findDevices() {
  std::vector<AvailableDevice> devices;
  if (instance() == VK_NULL_HANDLE)
    return devices;
  for (VkPhysicalDevice device :
       enumerate(VkPhysicalDevice{}, vkEnumeratePhysicalDevices, instance()))
    if (std::optional<Adapter> adapter = adapterOf(device)) {
      adapter->info.address = "vulkan:" + std::to_string(devices.size());
      devices.push_back(
          {adapter->info, [copy = *adapter] { return createDevice(copy); }});
    }
  return devices;
}

} // namespace tilewright::vulkan
