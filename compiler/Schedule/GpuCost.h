// The time of one launch on a GPU. A strategy counts what one work-item does.
// The launch is then bound by the slowest of issuing those instructions,
// waiting for their loads with only so many groups resident, and moving their
// bytes. The constants are round figures for desktop GPUs, and have not been
// fitted to one.

#pragma once

#include "compiler/Schedule/Strategy.h"

#include <cmath>

namespace mlir::tw {

inline double parts(double total, double size) {
  return std::ceil(total / size);
}

struct GpuWork {
  static constexpr double loadLatency = 400;
  /// Between the instructions of a subgroup that runs alone.
  static constexpr double issueLatency = 2;
  static constexpr double lineBytes = 128;
  /// Slots, of which a multiply-add takes one: for each line that a subgroup's
  /// access touches, for a barrier, and for the address of an access.
  static constexpr double lineSlots = 4;
  static constexpr double barrierSlots = 16;
  static constexpr double addressSlots = 2;

  GpuWork(const Formula &formula, const Profile &profile, int64_t group,
          int64_t vectorLoop, bool packs);

  double cycles(double localBytes = 0) const;
  /// Of another launch, which only passes `values` floats through each task.
  double streaming(double tasks, double values, double taskSlots) const;
  /// Of the launch that adds the parts of a split sum, if there is one.
  double combining(int64_t split) const;

  /// For a value from local memory.
  double sharedSlots() const;
  /// How many elements apart a read's values lie along `loop`.
  double stepOf(const Term *read, int64_t loop) const;
  /// Adds `count` accesses of `width` elements, for which neighbouring
  /// work-items are `distance` elements apart.
  void addAccesses(Type type, double count, double width, double distance);
  /// Adds `count` products of a subgroup on a matrix unit, of `rows` by
  /// `columns` over `steps`, whose factors come from local memory.
  void addMatrixProducts(double count, double rows, double columns,
                         double steps);
  /// Adds `count` evaluations of one term, for `width` lanes along `lanes`, by
  /// work-items that are `apart` along `neighbours`.
  void addTerm(const Term *term, double count, int64_t lanes, double width,
               int64_t neighbours, double apart);

  const Formula &formula;
  const Profile &profile;
  double group;
  int64_t vectorLoop;
  SmallVector<const Term *> packed;
  bool isEmulated = profile.has(Quirk::EmulatedLanes);
  /// Groups then take turns, so neither latency nor occupancy counts.
  bool isOnCpu = profile.kind == tilewright::format::DeviceKind::Cpu;

  /// The rest is for one work-item.
  double groups = 1;
  double slots = 0;
  /// Loads that must wait for each other.
  double roundTrips = 1;
  /// From beyond the nearest cache.
  double bytes = 0;
  double registers = 0;
  /// With a matrix unit: its multiply-adds, the steps of each sum, and the
  /// bytes that pass through local memory, which moves one for each lane in a
  /// cycle.
  double matrixProducts = 0;
  double matrixChain = 0;
  double localTraffic = 0;
};

constexpr int64_t maxSplit = 1024;

/// The splits worth estimating for `groups` groups of `group` work-items, and a
/// sum of `steps`: as far as the device has room for more, or the sum needs.
Sizes splitsFor(const Profile &profile, int64_t group, int64_t groups,
                int64_t steps, int64_t longestPart);

} // namespace mlir::tw
