// A list of commands as command buffers, with a barrier wherever one command
// depends on another.

#pragma once

#include "runtime/Vulkan/VulkanDevice.h"

#include <variant>

namespace tilewright::vulkan {

/// Commands hold identities because a new object may reuse an old one's
/// address.
struct Launch {
  std::uint64_t identity;
  const VulkanDispatch *dispatch;

  bool operator==(const Launch &) const = default;
};

/// Between a device's buffer, which `access` refers to, and the staging buffer.
struct Copy {
  std::uint64_t identity;
  VkBuffer buffer;
  std::uint64_t offset;
  std::uint64_t bytes;
  std::uint64_t stagedOffset;
  Access access;

  bool operator==(const Copy &) const = default;
};

/// Between two of the device's buffers.
struct Transfer {
  struct End {
    std::uint64_t identity;
    VkBuffer buffer;
    std::uint64_t offset;

    bool operator==(const End &) const = default;
  };

  End from;
  End to;
  std::uint64_t bytes;

  bool operator==(const Transfer &) const = default;
};

using EndOfBatch = std::monostate;
using Command = std::variant<EndOfBatch, Launch, Copy, Transfer>;

class Recording {
public:
  /// With profiling, each launch runs alone between two timestamps.
  Recording(Context &context, std::vector<Command> commands, VkBuffer staging,
            Profiling profiling);

  const std::vector<Command> &commands() const { return source; }
  std::span<const VkCommandBuffer> batches() const { return buffers; }

  /// Once the batches have run. Zeros on a device that has no clock.
  std::vector<double> launchSeconds() const;

private:
  void beginBatch();
  void endBatch();
  void record(EndOfBatch end);
  void record(const Launch &launch);
  void record(const Copy &copy);
  void record(const Transfer &transfer);
  void stamp();
  /// Adds a barrier if `touches` conflict with any since the last, or if the
  /// command before was in another stage.
  void await(VkPipelineStageFlags stage, std::span<const Touch> touches);
  void addBarrier(VkPipelineStageFlags stages);

  Context *context;
  std::vector<Command> source;
  VkBuffer staging;
  Handle<VkCommandPool> pool;
  std::vector<VkCommandBuffer> buffers;
  std::vector<Touch> unfenced;
  /// That of the last command. A barrier for both stages came before its run.
  VkPipelineStageFlags lastStage = 0;
  std::uint32_t profiledLaunches = 0;
  Handle<VkQueryPool> clock;
  std::uint32_t stamps = 0;
};

} // namespace tilewright::vulkan
