// The host's threads.

#include "runtime/Host/ThreadPool.h"
#include "test/unit/Catch.h"

#include <algorithm>
#include <future>

using namespace tilewright::host;

TEST_CASE("each task runs once, however many callers share the pool") {
  ThreadPool pool(GENERATE(1, 2, 5));
  const auto isAlwaysWhole = [&] {
    const auto workspace = Workspace::create();
    for (std::uint32_t count = 0; count < 300; ++count) {
      std::vector<int> runs(count);
      pool.run(
          count, [&](std::uint32_t task, Workspace &) { ++runs[task]; },
          *workspace);
      if (std::ranges::count(runs, 1) != count)
        return false;
    }
    return true;
  };
  auto other = std::async(std::launch::async, isAlwaysWhole);
  CHECK(isAlwaysWhole());
  CHECK(other.get());
}

TEST_CASE("a thread that is held up leaves the rest of its share to others") {
  constexpr std::uint32_t count = 64;
  ThreadPool pool(3);
  std::atomic<std::uint32_t> done = 0;
  std::atomic<std::uint32_t> doneMeanwhile = 0;
  pool.run(
      count,
      [&](std::uint32_t task, Workspace &) {
        // More than the others' own two thirds.
        while (task == 0 && (doneMeanwhile = done.load()) < count * 7 / 8)
          std::this_thread::yield();
        ++done;
      },
      *Workspace::create());
  CHECK(done == count);
  CHECK(doneMeanwhile >= count * 7 / 8);
}

TEST_CASE("helpers that have gone to sleep wake for the next launch") {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  std::array<const Workspace *, 2> used = {};
  pool.run(
      2,
      [&](std::uint32_t task, Workspace &workspace) {
        used[task] = &workspace;
        for (++arrived; arrived < 2;)
          std::this_thread::yield();
      },
      *Workspace::create());
  CHECK(used[0] != used[1]);
}
