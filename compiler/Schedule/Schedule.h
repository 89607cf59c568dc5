// How one kernel is run: a strategy and its knobs, as a value that never
// changes. Every legal schedule of a formula computes the same result, within
// rounding.

#pragma once

#include "compiler/Schedule/Strategy.h"

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace mlir::tw {

class Schedule {
public:
  Schedule() = default;
  Schedule(const Strategy &strategy) : Schedule(strategy.clone()) {}
  explicit Schedule(std::unique_ptr<Strategy> owned);

  /// Also reads the text of released compilers. Where it gives nothing,
  /// `complaint` says why.
  static std::optional<Schedule> parse(StringRef text,
                                       std::string *complaint = nullptr);
  /// Such as `team<group = 64, team = 32>`. Packages and databases hold this.
  const std::string &text() const { return spelling; }
  bool operator==(const Schedule &other) const {
    return spelling == other.spelling;
  }

  const Strategy &operator*() const { return *strategy; }
  const Strategy *operator->() const { return strategy.get(); }
  /// To be read, not set.
  Knobs knobs() const { return strategy->knobs(); }
  int64_t vectorLoop() const;

  /// A module with one gpu.func for each launch, the first named `name`. The
  /// schedule must be legal.
  gpu::GPUModuleOp lower(OpBuilder &builder, StringRef name,
                         const Formula &formula) const;

private:
  std::shared_ptr<Strategy> strategy;
  std::string spelling;
};

} // namespace mlir::tw
