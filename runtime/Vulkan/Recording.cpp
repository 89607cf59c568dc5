// Records commands in order. Those between two barriers may overlap on the
// device.

#include "runtime/Vulkan/Recording.h"

#include <algorithm>
#include <utility>

namespace tilewright::vulkan {
namespace {

constexpr VkPipelineStageFlags computing = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags copying = VK_PIPELINE_STAGE_TRANSFER_BIT;

VkAccessFlags writesOf(VkPipelineStageFlags stages) {
  return ((stages & computing) != 0 ? VK_ACCESS_SHADER_WRITE_BIT : 0) |
         ((stages & copying) != 0 ? VK_ACCESS_TRANSFER_WRITE_BIT : 0);
}

VkAccessFlags readsOf(VkPipelineStageFlags stages) {
  return ((stages & computing) != 0 ? VK_ACCESS_SHADER_READ_BIT : 0) |
         ((stages & copying) != 0 ? VK_ACCESS_TRANSFER_READ_BIT : 0);
}

bool conflict(const Touch &a, const Touch &b) {
  return (a.access == Access::Write || b.access == Access::Write) &&
         a.range.buffer == b.range.buffer &&
         a.range.offset < b.range.offset + b.range.range &&
         b.range.offset < a.range.offset + a.range.range;
}

void showWrites(VkCommandBuffer batch, VkPipelineStageFlags from,
                VkPipelineStageFlags to, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                   writesOf(from), accesses};
  vkCmdPipelineBarrier(batch, from, to, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

/// The groups from number `first` up to `end`: a part of a row, whole rows, and
/// a part of another.
void dispatchInRows(VkCommandBuffer batch, std::uint32_t first,
                    std::uint32_t end) {
  while (first < end) {
    const std::uint32_t column = first % foldedRowGroups;
    const std::uint32_t columns =
        std::min(end - first, foldedRowGroups - column);
    const std::uint32_t rows =
        columns == foldedRowGroups ? (end - first) / columns : 1;
    vkCmdDispatchBase(batch, column, first / foldedRowGroups, 0, columns, rows,
                      1);
    first += columns * rows;
  }
}

} // namespace

Recording::Recording(Context &context, std::vector<Command> commands,
                     VkBuffer staging, Profiling profiling)
    : context(&context), source(std::move(commands)), staging(staging),
      pool(context.create(
          "create a command pool", vkCreateCommandPool, vkDestroyCommandPool,
          VkCommandPoolCreateInfo{
              .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
              .queueFamilyIndex = context.adapter().queueFamily})) {
  beginBatch();
  if (profiling == Profiling::On)
    for (const Command &command : source)
      profiledLaunches += std::holds_alternative<Launch>(command) ? 1 : 0;
  if (profiledLaunches > 0 && context.adapter().clockBits > 0) {
    clock = context.create(
        "create timestamps", vkCreateQueryPool, vkDestroyQueryPool,
        VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                              .queryType = VK_QUERY_TYPE_TIMESTAMP,
                              .queryCount = 2 * profiledLaunches});
    vkCmdResetQueryPool(buffers.back(), clock.get(), 0, 2 * profiledLaunches);
  }

  for (const Command &command : source)
    std::visit([this](const auto &known) { this->record(known); }, command);
  showWrites(buffers.back(), computing | copying, VK_PIPELINE_STAGE_HOST_BIT,
             VK_ACCESS_HOST_READ_BIT);
  endBatch();
}

void Recording::beginBatch() {
  const VkCommandBufferAllocateInfo request = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool.get(),
      .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(context->device(), &request,
                                 &buffers.emplace_back()),
        "record commands");
  const VkCommandBufferBeginInfo start = {
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(buffers.back(), &start), "record commands");
}

void Recording::endBatch() {
  check(vkEndCommandBuffer(buffers.back()), "record commands");
}

void Recording::record(EndOfBatch /*end*/) {
  endBatch();
  beginBatch();
}

void Recording::record(const Launch &launch) {
  const VulkanDispatch &dispatch = *launch.dispatch;
  if (clock)
    addBarrier(computing);
  await(computing, dispatch.touches);
  const auto [columns, rows, layers] = dispatch.groups;
  stamp();
  for (std::uint32_t part = 0; part < dispatch.parts; ++part) {
    if (part > 0) {
      record(EndOfBatch());
      await(computing, dispatch.touches);
    }
    VkCommandBuffer batch = buffers.back();
    vkCmdBindPipeline(batch, VK_PIPELINE_BIND_POINT_COMPUTE,
                      dispatch.pipeline.handle.get());
    vkCmdBindDescriptorSets(batch, VK_PIPELINE_BIND_POINT_COMPUTE,
                            dispatch.pipeline.layout.get(), 0, 1,
                            &dispatch.arguments, 0, nullptr);
    const std::uint32_t first = dispatch.firstGroup(part, columns);
    const std::uint32_t end = dispatch.firstGroup(part + 1, columns);
    if (dispatch.foldsGroups && end > foldedRowGroups)
      dispatchInRows(batch, first, end);
    else if (dispatch.parts == 1)
      vkCmdDispatch(batch, columns, rows, layers);
    else
      vkCmdDispatchBase(batch, first, 0, 0, end - first, rows, layers);
  }
  stamp();
}

void Recording::record(const Copy &copy) {
  await(copying,
        std::array{Touch{{copy.buffer, copy.offset, copy.bytes}, copy.access}});
  const VkBufferCopy in = {copy.stagedOffset, copy.offset, copy.bytes};
  const VkBufferCopy out = {copy.offset, copy.stagedOffset, copy.bytes};
  if (copy.access == Access::Write)
    vkCmdCopyBuffer(buffers.back(), staging, copy.buffer, 1, &in);
  else
    vkCmdCopyBuffer(buffers.back(), copy.buffer, staging, 1, &out);
}

void Recording::record(const Transfer &transfer) {
  const auto &[from, to, bytes] = transfer;
  await(copying,
        std::array{Touch{{from.buffer, from.offset, bytes}, Access::Read},
                   Touch{{to.buffer, to.offset, bytes}, Access::Write}});
  const VkBufferCopy region = {from.offset, to.offset, bytes};
  vkCmdCopyBuffer(buffers.back(), from.buffer, to.buffer, 1, &region);
}

void Recording::stamp() {
  if (clock)
    vkCmdWriteTimestamp(buffers.back(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                        clock.get(), stamps++);
}

/// The first command gets a barrier too, as a fence orders earlier work but
/// does not make its writes visible.
void Recording::await(VkPipelineStageFlags stage,
                      std::span<const Touch> touches) {
  if (std::exchange(lastStage, stage) != stage)
    addBarrier(computing | copying);
  else if (std::ranges::find_first_of(touches, unfenced, conflict) !=
           touches.end())
    addBarrier(stage);
  unfenced.insert(unfenced.end(), touches.begin(), touches.end());
}

void Recording::addBarrier(VkPipelineStageFlags stages) {
  showWrites(buffers.back(), stages, stages,
             writesOf(stages) | readsOf(stages));
  unfenced.clear();
}

std::vector<double> Recording::launchSeconds() const {
  std::vector<double> seconds(profiledLaunches);
  if (!clock)
    return seconds;
  std::vector<std::uint64_t> ticks(stamps);
  check(vkGetQueryPoolResults(
            context->device(), clock.get(), 0, stamps,
            std::span(ticks).size_bytes(), ticks.data(), sizeof(std::uint64_t),
            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  const Adapter &adapter = context->adapter();
  // A short clock wraps around.
  const std::uint64_t mask = UINT64_MAX >> (64 - adapter.clockBits);
  for (std::size_t i = 0; i < seconds.size(); ++i)
    seconds[i] =
        static_cast<double>((ticks[(2 * i) + 1] - ticks[2 * i]) & mask) *
        adapter.secondsPerTick;
  return seconds;
}

} // namespace tilewright::vulkan
