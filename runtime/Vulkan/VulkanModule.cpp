// Builds a pipeline for each launch, and binds its arguments by operand
// convention 1.

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"
#include "runtime/Base/Parallel.h"
#include "runtime/Package/Variant.h"
#include "runtime/Vulkan/FloatControls.h"
#include "runtime/Vulkan/VulkanDevice.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace tilewright::vulkan {
namespace {

std::uint32_t bindingCount(const format::LaunchT &launch) {
  return static_cast<std::uint32_t>(launch.arguments.size());
}

/// What each binding of `launch` covers.
std::vector<Touch> touchesOf(const format::LaunchT &launch,
                             std::span<const Argument> arrays) {
  std::vector<Touch> touches;
  std::map<std::uint32_t, std::uint64_t> bound;
  for (const std::uint32_t index : launch.arguments) {
    const Argument &array = arrays[index];
    std::uint64_t &start = bound[index];
    std::uint64_t bytes = array.bytes - start;
    if (launch.window_bytes != 0 && !array.isOpen)
      bytes = std::min(bytes, launch.window_bytes);
    touches.push_back(
        {{bufferAt(array.location).handle.get(), array.location.offset + start,
          std::max(alignUp(bytes, bufferSlack), bufferSlack)},
         index == launch.arguments.back() || array.holdsFaultWords
             ? Access::Write
             : Access::Read});
    start += bytes;
  }
  return touches;
}

/// The most groups along x, counting from zero and not from a dispatch's base.
std::uint32_t findMaxColumns(const Adapter &adapter) {
  VkPhysicalDeviceProperties2 answer = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  vkGetPhysicalDeviceProperties2(adapter.handle, &answer);
  return answer.properties.limits.maxComputeWorkGroupCount[0];
}

class VulkanModule final : public Module {
public:
  VulkanModule(std::shared_ptr<Context> owner, Variants variants,
               std::span<const std::byte> cached)
      : context(std::move(owner)),
        maxColumns(findMaxColumns(context->adapter())),
        cache(context->create(
            "create a pipeline cache", vkCreatePipelineCache,
            vkDestroyPipelineCache,
            VkPipelineCacheCreateInfo{
                .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                .initialDataSize = cached.size(),
                .pInitialData = cached.data()})) {
    for (const format::VariantT *variant : variants)
      for (const auto &launch : variant->launches)
        pipelines.try_emplace(launch->entry);
    forEachInParallel(variants.size(), [&](std::size_t number) {
      for (const auto &launch : variants[number]->launches)
        pipelines.at(launch->entry) = buildPipeline(
            readCode(launchCode(*variants[number], *launch)).get(), *launch);
    });
  }

  /// Building has checked all that Vulkan can.
  void checkLaunch(const format::LaunchT &launch) const override {
    if (!pipelines.contains(launch.entry))
      throw Error(Fault::Device, "there is no entry point " + launch.entry);
  }

  std::unique_ptr<Dispatch>
  bind(const format::LaunchT &launch, std::span<const Argument> arrays,
       std::uint32_t groups, std::unique_ptr<Dispatch> spare) const override {
    if (groups > maxColumns && !launch.folds_groups)
      throw Error(Fault::Device, "a launch would have " +
                                     std::to_string(groups) +
                                     " work-groups, and the device allows " +
                                     std::to_string(maxColumns));
    auto dispatch = reuseOrMake<VulkanDispatch>(std::move(spare));
    if (!dispatch->pool)
      allocateArguments(launch, *dispatch);
    dispatch->identity = context->newIdentity();
    dispatch->touches = touchesOf(launch, arrays);
    dispatch->groups = {groups, launch.groups[1], launch.groups[2]};
    dispatch->foldsGroups = launch.folds_groups;

    std::vector<VkWriteDescriptorSet> writes;
    writes.reserve(bindingCount(launch));
    for (std::uint32_t binding = 0; binding < bindingCount(launch); ++binding)
      writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                        .dstSet = dispatch->arguments,
                        .dstBinding = binding,
                        .descriptorCount = 1,
                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                        .pBufferInfo = &dispatch->touches[binding].range});
    vkUpdateDescriptorSets(context->device(), bindingCount(launch),
                           writes.data(), 0, nullptr);
    return dispatch;
  }

  std::vector<std::byte> binary() const override {
    std::size_t size = 0;
    check(
        vkGetPipelineCacheData(context->device(), cache.get(), &size, nullptr),
        "give a binary");
    std::vector<std::byte> bytes(size);
    check(vkGetPipelineCacheData(context->device(), cache.get(), &size,
                                 bytes.data()),
          "give a binary");
    bytes.resize(size);
    return bytes;
  }

private:
  void allocateArguments(const format::LaunchT &launch,
                         VulkanDispatch &dispatch) const {
    dispatch.pipeline = pipelines.at(launch.entry);
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       bindingCount(launch)};
    dispatch.pool = context->create(
        "bind a kernel's arguments", vkCreateDescriptorPool,
        vkDestroyDescriptorPool,
        VkDescriptorPoolCreateInfo{
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
            .maxSets = 1,
            .poolSizeCount = 1,
            .pPoolSizes = &size});
    VkDescriptorSetLayout bindings = dispatch.pipeline.bindings.get();
    const VkDescriptorSetAllocateInfo request = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = dispatch.pool.get(),
        .descriptorSetCount = 1,
        .pSetLayouts = &bindings};
    check(vkAllocateDescriptorSets(context->device(), &request,
                                   &dispatch.arguments),
          "bind a kernel's arguments");
  }

  Handle<VkShaderModule> readCode(std::string_view code) const {
    std::vector<std::uint32_t> words(code.size() / sizeof(std::uint32_t));
    std::memcpy(words.data(), code.data(), std::span(words).size_bytes());
    words = declareFloatControls(words, context->adapter().info);
    return context->create(
        "read a kernel", vkCreateShaderModule, vkDestroyShaderModule,
        VkShaderModuleCreateInfo{
            .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
            .codeSize = std::span(words).size_bytes(),
            .pCode = words.data()});
  }

  Pipeline layOut(const format::LaunchT &launch) const {
    std::vector<VkDescriptorSetLayoutBinding> slots;
    slots.reserve(bindingCount(launch));
    for (std::uint32_t binding = 0; binding < bindingCount(launch); ++binding)
      slots.push_back({binding, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                       VK_SHADER_STAGE_COMPUTE_BIT});
    Pipeline pipeline;
    pipeline.bindings = context->create(
        "lay out a kernel's arguments", vkCreateDescriptorSetLayout,
        vkDestroyDescriptorSetLayout,
        VkDescriptorSetLayoutCreateInfo{
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
            .bindingCount = bindingCount(launch),
            .pBindings = slots.data()});
    VkDescriptorSetLayout bindings = pipeline.bindings.get();
    pipeline.layout = context->create(
        "lay out a kernel's arguments", vkCreatePipelineLayout,
        vkDestroyPipelineLayout,
        VkPipelineLayoutCreateInfo{
            .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
            .setLayoutCount = 1,
            .pSetLayouts = &bindings});
    return pipeline;
  }

  Pipeline buildPipeline(VkShaderModule shader,
                         const format::LaunchT &launch) const {
    Pipeline pipeline = layOut(launch);
    VkComputePipelineCreateInfo request = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = shader,
                  .pName = launch.entry.c_str()},
        .layout = pipeline.layout.get()};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups = {
        .sType =
            VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = launch.subgroup_size};
    if (launch.subgroup_size != 0) {
      request.stage.flags =
          VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
      chain(request.stage, subgroups);
    }
    VkPipeline built = VK_NULL_HANDLE;
    check(vkCreateComputePipelines(context->device(), cache.get(), 1, &request,
                                   nullptr, &built),
          "build a kernel");
    pipeline.handle = context->own(built, vkDestroyPipeline);
    return pipeline;
  }

  std::shared_ptr<Context> context;
  std::uint32_t maxColumns;
  Handle<VkPipelineCache> cache;
  /// By entry point.
  std::map<std::string, Pipeline> pipelines;
};

} // namespace

std::unique_ptr<Module> buildModule(std::shared_ptr<Context> context,
                                    Variants variants,
                                    std::span<const std::byte> cached) {
  return std::make_unique<VulkanModule>(std::move(context), variants, cached);
}

} // namespace tilewright::vulkan
