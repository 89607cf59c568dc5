// A builder runs each variant once, as a driver may finish compiling only then.
// Code that hangs or crashes there costs only the builder; the worker finds the
// cause.

#include "tuner/Measure/Builders.h"

#include "runtime/Base/Stopwatch.h"
#include "runtime/System/Threads.h"
#include "tuner/Measure/Shares.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// A turn has no work for more.
constexpr std::size_t maxBuilders = 4;
/// Short, as the worker builds whatever a builder did not.
constexpr std::chrono::seconds timeoutPerVariant{5};
/// Long code earns more time, at half of a CPU driver's usual rate.
constexpr std::size_t slowestBytesPerSecond = 15'000;

struct Share {
  message::PrebuildT request;
  std::chrono::seconds timeout{0};
};

std::vector<Share> shareOut(const message::PrebuildT &request,
                            std::size_t builders) {
  std::vector<std::size_t> lengths;
  for (const auto &batch : request.batches) {
    std::size_t &bytes = lengths.emplace_back();
    for (const auto &variant : batch->variants)
      bytes += variant->code.size();
  }
  std::vector<Share> shares;
  for (const auto &numbers : shareEvenly(lengths, builders)) {
    Share &share = shares.emplace_back();
    for (const std::size_t i : numbers) {
      const message::BatchT &batch = *request.batches[i];
      share.request.batches.push_back(std::make_unique<message::BatchT>(batch));
      share.timeout += timeoutPerVariant * batch.variants.size() +
                       std::chrono::seconds(lengths[i] / slowestBytesPerSecond);
    }
  }
  return shares;
}

} // namespace

std::size_t Builders::count() {
  return std::clamp<std::size_t>(usableCoreCount(), 1, maxBuilders);
}

Builders::Builders(std::filesystem::path program, const std::string &address,
                   const std::filesystem::path &cache)
    : program(std::move(program)) {
  open.selector = address;
  open.builds_into = cache.string();
}

void Builders::build(const message::PrebuildT &request,
                     const std::function<void()> &watcher) {
  const std::vector<Share> shares = shareOut(request, processes.size());
  // Those that have not answered are killed with this list.
  std::vector<std::unique_ptr<ChildProcess>> busy(shares.size());
  std::vector<bool> isNew(shares.size());
  for (std::size_t i = 0; i < shares.size(); ++i) {
    isNew[i] = !processes[i];
    busy[i] = isNew[i] ? std::make_unique<ChildProcess>(program)
                       : std::move(processes[i]);
    busy[i]->channel().setWatcher(watcher);
    busy[i]->attempt(shares[i].timeout, [&](const Channel &channel) {
      open.folder = busy[i]->folder().string();
      if (isNew[i])
        channel.send(open);
      channel.send(shares[i].request);
    });
  }
  const Stopwatch waited;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const std::chrono::duration<double> spent(waited.seconds());
    const auto left = shares[i].timeout - spent;
    if (busy[i]->attempt(left, [&](const Channel &channel) {
          if (isNew[i])
            channel.receive<message::OpenedT>();
          channel.receive<message::BuiltT>();
        }))
      processes[i] = std::move(busy[i]);
  }
}

} // namespace tilewright::tuner
