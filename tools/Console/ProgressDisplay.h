// Shows how tuning goes, on standard error: as a bar on a terminal, and as an
// occasional line elsewhere.

#pragma once

#include "tuner/Contest/Budget.h"

namespace tilewright {

class ProgressDisplay {
public:
  explicit ProgressDisplay(std::chrono::duration<double> budget);
  /// Takes the bar away.
  ~ProgressDisplay();
  ProgressDisplay(const ProgressDisplay &) = delete;
  ProgressDisplay &operator=(const ProgressDisplay &) = delete;

  void update(const tuner::Progress &progress);

private:
  double budgetSeconds;
  bool isTerminal;
  double nextLineAt = 0;
};

/// The kernels, the trials and the times, in one line.
std::string describe(const tuner::Progress &progress);

} // namespace tilewright
