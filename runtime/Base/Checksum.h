// The checksum of everything that Tilewright stores: 64-bit XXH3. It detects
// damage, not tampering.

#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

static_assert(std::endian::native == std::endian::little,
              "the file formats are little-endian, and are read in place");

std::uint64_t checksum(std::span<const std::byte> bytes);

/// The checksum of a sequence of values. Each number counts as 8 bytes, and a
/// string or list as its length followed by its contents.
class Digest {
public:
  template <typename... Values>
  Digest &add(const Values &...values) {
    (append(values), ...);
    return *this;
  }

  std::uint64_t value() const {
    return checksum(std::as_bytes(std::span(encoded)));
  }

private:
  void append(std::integral auto number) {
    const auto wide = static_cast<std::uint64_t>(number);
    encoded.append(reinterpret_cast<const char *>(&wide), sizeof wide);
  }

  void append(float number) { append(std::bit_cast<std::uint32_t>(number)); }

  void append(std::string_view text) {
    append(text.size());
    encoded.append(text);
  }

  template <typename Item>
  void append(const std::vector<Item> &items) {
    append(items.size());
    for (const Item &item : items)
      append(item);
  }

  std::string encoded;
};

} // namespace tilewright
