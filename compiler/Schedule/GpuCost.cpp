// Occupancy, and what accesses to memory cost.

#include "compiler/Schedule/GpuCost.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"

namespace mlir::tw {
namespace {

constexpr double launchCycles = 7000;
constexpr double bytesPerUnitCycle = 24;
/// The multiply-adds of a matrix unit, for each of the plain lanes'.
constexpr double matrixSpeed = 12;
/// For each value that an emulated lane loads.
constexpr double emulatedLoadSlots = 10;
/// For addresses, counters and bounds.
constexpr double spareRegisters = 22;
/// The time is multiplied by this for spilling, or for a compute unit under a
/// quarter full.
constexpr double starvation = 4;
/// The fewest steps that are worth a part of a split.
constexpr int64_t shortestPart = 64;

} // namespace

GpuWork::GpuWork(const Formula &formula, const Profile &profile, int64_t group,
                 int64_t vectorLoop, bool packs)
    : formula(formula), profile(profile), group(double(group)),
      vectorLoop(vectorLoop) {
  if (packs)
    packed = packableReads(formula, vectorLoop);
}

double GpuWork::cycles(double localBytes) const {
  bool usesMatrixUnit = matrixProducts > 0;
  double needed = registers + spareRegisters;
  double fit = std::min(
      {profile.unitItems / group, profile.unitRegisters / (needed * group),
       profile.unitLocalMemoryBytes / std::max(localBytes, 1.0)});
  double resident = std::max(std::floor(fit), 1.0);
  double rounds = parts(groups, profile.computeUnits);
  double issuing =
      rounds * parts(group, profile.subgroupSize) * profile.subgroupSize *
      std::hypot(slots, matrixProducts / matrixSpeed, localTraffic) /
      profile.unitLanes;
  double waiting = isOnCpu ? 0
                           : parts(rounds, resident) *
                                 (roundTrips * loadLatency +
                                  (slots + matrixChain) * issueLatency);
  double moving = rounds * group * bytes / bytesPerUnitCycle;
  double total = std::hypot(issuing, waiting, moving);
  // A matrix unit is kept busy by a few subgroups that have many registers.
  if (needed >
      (usesMatrixUnit ? 2 : 1) * profile.registers * profile.vectorWidth)
    total *= starvation;
  if (!isOnCpu && !usesMatrixUnit &&
      4 * resident * std::max<double>(group, profile.subgroupSize) <
          profile.unitItems)
    total *= starvation;
  return total + launchCycles;
}

double GpuWork::streaming(double tasks, double values, double taskSlots) const {
  GpuWork other(formula, profile, int64_t(group), noLoop, false);
  other.groups = parts(tasks, group);
  other.slots =
      taskSlots + values * (isEmulated ? emulatedLoadSlots : lineSlots);
  other.roundTrips = parts(values, 8);
  other.bytes = 4 * values;
  other.registers = std::min(values, 40.0);
  return other.cycles();
}

double GpuWork::combining(int64_t split) const {
  return split == 1 ? 0 : streaming(formula.outputSize(), split + 1, split);
}

double GpuWork::sharedSlots() const {
  return isEmulated                                ? emulatedLoadSlots
         : profile.has(Quirk::EmulatedLocalMemory) ? lineSlots
                                                   : 1;
}

double GpuWork::stepOf(const Term *read, int64_t loop) const {
  if (loop == noLoop)
    return 0;
  if (llvm::is_contained(packed, read) && loop == vectorLoop)
    return 1;
  return read->lookups.empty() || read->index.uses(loop)
             ? firstStep(formula, read, loop)
             : read->dependsOn(loop) * lineBytes;
}

void GpuWork::addAccesses(Type type, double count, double width,
                          double distance) {
  double size = storageBytes(type);
  double lines = std::clamp(profile.subgroupSize * distance * size / lineBytes,
                            1.0, double(profile.subgroupSize));
  slots += count * addressSlots;
  slots += count *
           (isEmulated ? width * emulatedLoadSlots + lines : lines * lineSlots);
  bytes += count * size *
           (distance == 0 ? width / profile.subgroupSize
                          : std::clamp(distance, width, 2 * width));
}

void GpuWork::addMatrixProducts(double count, double rows, double columns,
                                double steps) {
  double items = profile.subgroupSize;
  matrixProducts += count * rows * columns * steps / items;
  matrixChain += count * steps;
  localTraffic += count * (rows + columns) * steps * 2 / items;
  slots += count * steps * (rows * columns / 2048 + (rows + columns) / 256);
  // The sums, and the factors of two steps of the unit.
  registers += (rows * columns + 16 * (rows + columns)) / items;
}

void GpuWork::addTerm(const Term *term, double count, int64_t lanes,
                      double width, int64_t neighbours, double apart) {
  if (!term->dependsOn(lanes))
    width = 1;
  if (term->kind != Term::Kind::Read) {
    slots += term->kind == Term::Kind::Constant ? 0 : count * width / 2;
    return;
  }
  double distance = stepOf(term, neighbours) * apart;
  if (stepOf(term, lanes) == 1)
    addAccesses(term->type, count, width, distance);
  else
    addAccesses(term->type, count * width, 1, distance);
}

Sizes splitsFor(const Profile &profile, int64_t group, int64_t groups,
                int64_t steps, int64_t longestPart) {
  int64_t room = 2 * profile.computeUnits * profile.unitItems /
                 std::max<int64_t>(group, 64);
  Sizes all{llvm::divideCeilSigned(steps, longestPart)};
  for (int64_t split = 2 * all.front();
       split * shortestPart <= steps && split * groups <= room &&
       split <= maxSplit;
       split *= 2)
    all.push_back(split);
  return all;
}

} // namespace mlir::tw
