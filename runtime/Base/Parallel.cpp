// Threads take the next number from one counter.

#include "runtime/Base/Parallel.h"

#include "runtime/System/Threads.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace tilewright {

void forEachInParallel(std::size_t count,
                       const std::function<void(std::size_t)> &work) {
  // More would only wait for memory.
  constexpr std::size_t maxThreads = 8;
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t number = next++; number < count; number = next++)
      work(number);
  };
  const std::size_t threads =
      count <= 1
          ? 1
          : std::min<std::size_t>({count, maxThreads, allowedCores().size()});
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < threads; ++i)
    helpers.push_back(
        std::async(std::launch::async | std::launch::deferred, drain));
  drain();
  for (std::future<void> &helper : helpers)
    helper.get();
}

} // namespace tilewright
