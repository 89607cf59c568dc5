// The largest goes first, each to the share that has the least so far.

#include "tuner/Measure/Shares.h"

#include <algorithm>
#include <functional>
#include <map>

namespace tilewright::tuner {

std::vector<std::vector<std::size_t>>
shareEvenly(std::span<const std::size_t> sizes, std::size_t count) {
  std::multimap<std::size_t, std::size_t, std::greater<>> bySize;
  for (std::size_t i = 0; i < sizes.size(); ++i)
    bySize.emplace(sizes[i], i);
  std::vector<std::vector<std::size_t>> shares(std::min(count, sizes.size()));
  std::vector<std::size_t> sums(shares.size());
  for (const auto &[size, i] : bySize) {
    const auto least = std::ranges::min_element(sums);
    *least += std::max<std::size_t>(size, 1);
    shares[static_cast<std::size_t>(least - sums.begin())].push_back(i);
  }
  for (std::vector<std::size_t> &share : shares)
    std::ranges::sort(share);
  return shares;
}

} // namespace tilewright::tuner
