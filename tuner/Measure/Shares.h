// Divides work of known sizes among those who do it side by side.

#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tilewright::tuner {

/// The indices of `sizes`, in up to `count` shares of much the same sum. No
/// share is empty, and each is in ascending order.
std::vector<std::vector<std::size_t>>
shareEvenly(std::span<const std::size_t> sizes, std::size_t count);

} // namespace tilewright::tuner
