// A map whose entries can be dropped back to an earlier point, as the values in
// them go out of scope.

#pragma once

#include <map>
#include <vector>

namespace mlir::tw {

template <typename Key, typename Mapped>
class ScopedCache {
public:
  /// Null if there is no such entry.
  const Mapped *find(const Key &key) const {
    auto found = entries.find(key);
    return found == entries.end() ? nullptr : &found->second;
  }

  void insert(Key key, Mapped value) {
    auto [entry, isNew] = entries.emplace(std::move(key), std::move(value));
    if (isNew)
      history.push_back(entry);
  }

  /// `make` may use the cache itself.
  template <typename Make>
  Mapped findOrMake(const Key &key, Make make) {
    if (const Mapped *known = find(key))
      return *known;
    Mapped value = make();
    insert(key, value);
    return value;
  }

  size_t size() const { return history.size(); }

  /// Keeps the `count` oldest entries.
  void truncate(size_t count) {
    for (; history.size() > count; history.pop_back())
      entries.erase(history.back());
  }

private:
  std::map<Key, Mapped> entries;
  std::vector<typename std::map<Key, Mapped>::iterator> history;
};

} // namespace mlir::tw
