// How the trial of a candidate ended.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilewright::tuner {

enum class Outcome : std::uint8_t {
  Ok,
  BuildFailed,
  RunFailed,
  WrongResult,
  Timeout,
  Crashed
};

/// In the order of the enumeration. The tuning database stores these names.
inline constexpr auto outcomeNames = std::to_array<std::string_view>(
    {"ok", "build-failed", "run-failed", "wrong-result", "timeout", "crashed"});

constexpr std::string_view outcomeName(Outcome outcome) {
  return outcomeNames.at(static_cast<std::size_t>(outcome));
}

constexpr std::optional<Outcome> parseOutcome(std::string_view name) {
  for (std::size_t i = 0; i < outcomeNames.size(); ++i)
    if (outcomeNames[i] == name)
      return static_cast<Outcome>(i);
  return std::nullopt;
}

} // namespace tilewright::tuner
