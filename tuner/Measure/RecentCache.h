// Keeps the few things that were used last and are costly to make again.

#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <utility>

namespace tilewright::tuner {

template <typename Key, typename Value>
class RecentCache {
public:
  explicit RecentCache(std::size_t capacity) : capacity(capacity) {}

  /// The value for `key`, which `make` gives if it is not kept.
  template <typename Make>
  std::shared_ptr<Value> get(const Key &key, const Make &make) {
    const auto found = std::ranges::find(entries, key, &Entry::first);
    if (found != entries.end())
      entries.splice(entries.begin(), entries, found);
    else
      entries.emplace_front(key, make());
    if (entries.size() > capacity)
      entries.pop_back();
    return entries.front().second;
  }

private:
  using Entry = std::pair<Key, std::shared_ptr<Value>>;

  std::size_t capacity;
  /// The most recently used first.
  std::list<Entry> entries;
};

} // namespace tilewright::tuner
