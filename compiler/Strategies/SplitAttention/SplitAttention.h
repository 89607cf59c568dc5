// An attention of so few queries that vectors cannot lie along them, as in
// decoding a token. Each task takes a part of the keys for all the queries that
// share them, and a second launch combines the parts.

#pragma once

#include "compiler/Formula/Axis.h"
#include "compiler/Schedule/Space.h"

namespace mlir::tw {

struct SplitAttention : StrategyOf<SplitAttention> {
  /// Vectors lie along the features of the keys and of the values.
  int64_t vectorWidth = 1;
  /// In one part.
  int64_t keys = 1;
  /// Whether a task fetches the next part's keys and values into the cache.
  bool prefetch = false;

  StringRef name() const override { return "split_attention"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  bool fits(const Formula &formula, const Profile &profile) const override;
  Standing standing(const Profile &profile) const override;
  Schedules candidates(const ScheduleSpace &space, size_t count) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  size_t shape() const override {
    return llvm::hash_combine(name(), vectorWidth);
  }
  PackedFormula pack(const Formula &formula) const override;
  void emit(Launches &launches) const override;
};

/// The parts that the loops play.
struct SplitView {
  /// Nothing unless the formula is such an attention.
  static std::optional<SplitView> of(const Formula &formula);

  const Term *attend = nullptr;
  unsigned key = 0;
  unsigned column = 0;
  /// The fixed loops along which only the queries vary, and all the others.
  Axis queries;
  Axis heads;
};

} // namespace mlir::tw
