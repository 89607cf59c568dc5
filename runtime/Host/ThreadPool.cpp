// The caller works too, and never waits for a helper to wake: only for those
// that have taken tasks.

#include "runtime/Host/ThreadPool.h"

#include "runtime/Base/Stopwatch.h"
#include "runtime/System/Processor.h"
#include "runtime/System/Threads.h"

#include <algorithm>

namespace tilewright::host {
namespace {

/// Returns once `value` satisfies `isReady`.
void await(const std::atomic<std::uint32_t> &value, const auto &isReady) {
  constexpr double spinSeconds = 500e-6;
  const Stopwatch stopwatch;
  for (std::uint32_t seen = value; !isReady(seen); seen = value) {
    if (stopwatch.seconds() < spinSeconds)
      relax();
    else
      sleepWhileEqual(value, seen);
  }
}

} // namespace

struct ThreadPool::Job {
  /// Neighbouring tasks share data, so each thread takes a stretch of them. The
  /// stretches shrink, so that all end together.
  void drain(Workspace &workspace) {
    for (std::uint32_t first = next; first < count; first = next) {
      const std::uint32_t end =
          first + std::max<std::uint32_t>((count - first) / (2 * threads), 1);
      if (next.compare_exchange_weak(first, end))
        for (std::uint32_t task = first; task < end; ++task)
          (*work)(task, workspace);
    }
  }

  const Work *work;
  std::uint32_t count;
  std::uint32_t threads;
  std::atomic<std::uint32_t> next = 0;
};

ThreadPool::ThreadPool(unsigned threads) {
  try {
    while (helpers.size() + 1 < threads)
      helpers.emplace_back(
          [this, workspace = Workspace::create()] { help(*workspace); });
  } catch (const std::exception &) {
    return;
  }
}

ThreadPool::~ThreadPool() {
  if (origin.isInChild()) {
    // The threads are not there to be joined, nor may their objects be
    // destroyed.
    for (std::thread &helper : helpers)
      std::construct_at(&helper);
    return;
  }
  isClosing = true;
  announce();
  for (std::thread &helper : helpers)
    helper.join();
}

void ThreadPool::announce() {
  ++round;
  wakeSleepers(round);
}

void ThreadPool::help(Workspace &workspace) {
  for (std::uint32_t last = round; !isClosing; last = round) {
    ++present;
    if (Job *job = current)
      job->drain(workspace);
    if (--present == 0)
      wakeSleepers(present);
    await(round, [&](std::uint32_t now) { return now != last; });
  }
}

void ThreadPool::run(std::uint32_t count, const Work &work, Workspace &own) {
  Job job{&work, count, static_cast<std::uint32_t>(helpers.size() + 1)};
  std::unique_lock lock(inUse, std::defer_lock);
  if (count < 2 || helpers.empty() || origin.isInChild() || !lock.try_lock())
    return job.drain(own);
  current = &job;
  announce();
  job.drain(own);
  current = nullptr;
  await(present, [](std::uint32_t helping) { return helping == 0; });
}

} // namespace tilewright::host
