// How the trial of a candidate ended.

#pragma once

#include <cstdint>

namespace tilewright::tuner {

enum class Outcome : std::uint8_t {
  Ok,
  BuildFailed,
  RunFailed,
  WrongResult,
  Timeout,
  Crashed
};

} // namespace tilewright::tuner
