// Measures wall time, by a clock that is never set back.

#pragma once

#include <chrono>

namespace tilewright {

class Stopwatch {
public:
  /// Since construction.
  double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start = Clock::now();
};

} // namespace tilewright
