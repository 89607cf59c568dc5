// Chooses the schedule that a package gets: a tuned one, one that is borrowed
// from the nearest record, or the default.

#pragma once

#include "compiler/Records/Precedents.h"

namespace mlir::tw {

enum class Lender : uint8_t { OtherDriver, Family, OtherShape };

struct Pick {
  Schedule schedule;
  format::Origin origin = format::Origin::Default;
  /// As Choice.ratio.
  double ratio = 0;
  /// Present if it is borrowed.
  std::optional<Lender> lender;
};

/// `standard` is the kernel's default, if that has been worked out already.
Pick chooseSchedule(const KernelSource &kernel, const Profile &profile,
                    tilewright::DatabaseReader &database,
                    Precedents &precedents,
                    const std::optional<Schedule> &standard = {});

} // namespace mlir::tw
