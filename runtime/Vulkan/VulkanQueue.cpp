// A queue only notes its commands until finish(). It records command buffers
// when they differ from those of every recent finish(), so a session records
// each stage once.

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Parallel.h"
#include "runtime/Base/Stopwatch.h"
#include "runtime/Vulkan/Recording.h"

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

namespace tilewright::vulkan {
namespace {

/// Of each copy in the staging buffer.
constexpr std::uint64_t copyAlignment = 256;
constexpr std::size_t rememberedRecordings = 16;

/// One core copies at a fraction of what memory and the bus can do. A piece
/// takes a few times as long as starting a thread.
void copyInPieces(std::span<const std::byte> from, std::byte *to) {
  constexpr std::size_t leastPiece = std::size_t{1} << 20;
  const std::size_t pieces = std::max<std::size_t>(from.size() / leastPiece, 1);
  forEachInParallel(pieces, [&](std::size_t number) {
    const std::size_t start = from.size() / pieces * number;
    std::ranges::copy(from.subspan(start, number + 1 < pieces
                                              ? from.size() / pieces
                                              : std::dynamic_extent),
                      to + start);
  });
}

class VulkanQueue final : public Queue {
public:
  VulkanQueue(std::shared_ptr<Context> owner, Profiling profiling)
      : context(std::move(owner)), profiling(profiling),
        fence(context->create(
            "create a fence", vkCreateFence, vkDestroyFence,
            VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO})) {}

  void write(Location to, std::span<const std::byte> bytes) override {
    if (!bytes.empty())
      pending.writes.emplace_back(addCopy(to, bytes.size(), Access::Write),
                                  bytes);
  }

  void read(Location from, std::span<std::byte> bytes) override {
    if (!bytes.empty())
      pending.reads.emplace_back(addCopy(from, bytes.size(), Access::Read),
                                 bytes);
  }

  void copy(Location from, Location to, std::uint64_t bytes) override {
    const auto endAt = [](const Location &location) -> Transfer::End {
      const VulkanBuffer &buffer = bufferAt(location);
      return {buffer.identity, buffer.handle.get(), location.offset};
    };
    if (bytes != 0)
      pending.commands.emplace_back(Transfer{endAt(from), endAt(to), bytes});
  }

  void launch(const Dispatch &dispatch) override {
    const auto &bound = static_cast<const VulkanDispatch &>(dispatch);
    pending.commands.emplace_back(Launch{bound.identity, &bound});
  }

  void flush() override { pending.commands.emplace_back(EndOfBatch()); }

  void finish() override {
    const Work work = std::exchange(pending, {});
    seconds.clear();
    const Stopwatch stopwatch;
    const Recording &recording = record(work);
    recorded = stopwatch.seconds();
    for (const auto &[offset, bytes] : work.writes)
      copyInPieces(bytes, staging->mapped + offset);
    context->run(recording.batches(), fence.get());
    for (const auto &[offset, bytes] : work.reads)
      copyInPieces({staging->mapped + offset, bytes.size()}, bytes.data());
    seconds = recording.launchSeconds();
  }

  std::span<const double> launchSeconds() const override { return seconds; }
  double recordingSeconds() const override { return recorded; }

private:
  struct Work {
    std::vector<Command> commands;
    /// The host's memory, with its offset in the staging buffer.
    std::vector<std::pair<std::uint64_t, std::span<const std::byte>>> writes;
    std::vector<std::pair<std::uint64_t, std::span<std::byte>>> reads;
    std::uint64_t stagedBytes = 0;
  };

  const Recording &record(const Work &work) {
    const auto known =
        std::ranges::find(recordings, work.commands, &Recording::commands);
    if (known != recordings.end()) {
      recordings.splice(recordings.begin(), recordings, known);
      return recordings.front();
    }
    if (!staging || staging->bytes < work.stagedBytes) {
      recordings.clear();
      staging.emplace(*context, work.stagedBytes, Residence::Staging);
    }
    if (recordings.size() == rememberedRecordings)
      recordings.pop_back();
    return recordings.emplace_front(*context, work.commands,
                                    staging->handle.get(), profiling);
  }

  /// Returns the copy's offset in the staging buffer.
  std::uint64_t addCopy(Location location, std::uint64_t bytes, Access access) {
    const VulkanBuffer &buffer = bufferAt(location);
    const std::uint64_t staged = alignUp(pending.stagedBytes, copyAlignment);
    pending.commands.emplace_back(Copy{buffer.identity, buffer.handle.get(),
                                       location.offset, bytes, staged, access});
    pending.stagedBytes = staged + bytes;
    return staged;
  }

  std::shared_ptr<Context> context;
  Profiling profiling;
  Handle<VkFence> fence;
  Work pending;
  std::optional<VulkanBuffer> staging;
  /// The latest first.
  std::list<Recording> recordings;
  std::vector<double> seconds;
  double recorded = 0;
};

} // namespace

std::unique_ptr<Queue> makeQueue(std::shared_ptr<Context> context,
                                 Profiling profiling) {
  return std::make_unique<VulkanQueue>(std::move(context), profiling);
}

} // namespace tilewright::vulkan
