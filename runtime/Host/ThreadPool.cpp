// The caller works too, and never waits for a helper to wake: only for those
// that have taken tasks.
//
// Each thread starts on the same part of every launch, so that it tends to find
// in its own cache what it wrote in the last. One that runs out takes the far
// half of what another has left.

#include "runtime/Host/ThreadPool.h"

#include "runtime/Base/Stopwatch.h"
#include "runtime/System/Processor.h"
#include "runtime/System/Threads.h"

#include <algorithm>
#include <bit>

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

struct Stretch {
  std::uint32_t first;
  std::uint32_t end;
};

/// Takes one in `parts` of the tasks, rounded up, from the front or the back.
Stretch takeFrom(std::atomic<std::uint64_t> &share, std::uint32_t parts,
                 bool fromFront) {
  for (std::uint64_t seen = share;;) {
    const auto [first, end] = std::bit_cast<Stretch>(seen);
    if (first == end)
      return {};
    const std::uint32_t count = ((end - first - 1) / parts) + 1;
    const std::uint32_t cut = fromFront ? first + count : end - count;
    const Stretch front{first, cut};
    const Stretch back{cut, end};
    if (share.compare_exchange_weak(
            seen, std::bit_cast<std::uint64_t>(fromFront ? back : front)))
      return fromFront ? front : back;
  }
}

} // namespace

void ThreadPool::drain(std::size_t thread, const Work &work,
                       Workspace &workspace) {
  constexpr std::uint32_t bites = 8;
  for (bool isLeft = true; isLeft;) {
    const auto [first, end] =
        takeFrom(shares[thread].stretch, bites, /*fromFront=*/true);
    for (std::uint32_t task = first; task < end; ++task)
      work(task, workspace);
    isLeft = first != end || steal(thread);
  }
}

bool ThreadPool::steal(std::size_t thread) {
  for (std::size_t step = 1; step < shares.size(); ++step) {
    const Stretch taken =
        takeFrom(shares[(thread + step) % shares.size()].stretch, 2,
                 /*fromFront=*/false);
    if (taken.first != taken.end) {
      shares[thread].stretch = std::bit_cast<std::uint64_t>(taken);
      return true;
    }
  }
  return false;
}

ThreadPool::ThreadPool(unsigned threads) : shares(threads) {
  try {
    while (helpers.size() + 1 < threads)
      helpers.emplace_back(
          [this, thread = helpers.size() + 1, workspace = Workspace::create()] {
            help(thread, *workspace);
          });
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

void ThreadPool::help(std::size_t thread, Workspace &workspace) {
  for (std::uint32_t last = round; !isClosing; last = round) {
    ++present;
    if (const Work *work = current)
      drain(thread, *work, workspace);
    if (--present == 0)
      wakeSleepers(present);
    await(round, [&](std::uint32_t now) { return now != last; });
  }
}

void ThreadPool::run(std::uint32_t count, const Work &work, Workspace &own) {
  std::unique_lock lock(inUse, std::defer_lock);
  if (count < 2 || helpers.empty() || origin.isInChild() || !lock.try_lock()) {
    for (std::uint32_t task = 0; task < count; ++task)
      work(task, own);
    return;
  }
  const auto start = [&](std::uint64_t thread) {
    return static_cast<std::uint32_t>(((thread * count) + helpers.size()) /
                                      (helpers.size() + 1));
  };
  for (std::size_t thread = 0; thread <= helpers.size(); ++thread)
    shares[thread].stretch.store(
        std::bit_cast<std::uint64_t>(Stretch{start(thread), start(thread + 1)}),
        std::memory_order_relaxed);
  current = &work;
  announce();
  drain(0, work, own);
  current = nullptr;
  await(present, [](std::uint32_t helping) { return helping == 0; });
}

} // namespace tilewright::host
