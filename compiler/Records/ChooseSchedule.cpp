// Nothing has timed a borrowed schedule where it will run, so it must promise a
// clear gain. Only the nearest record speaks, also when it speaks for the
// default.

#include "compiler/Records/ChooseSchedule.h"

#include "compiler/Schedule/Space.h"

namespace mlir::tw {
namespace {

/// The time over the default's that a record must promise, if it is of the same
/// kernel and if it is of another.
constexpr double clearGain = 0.97;
constexpr double clearGainElsewhere = 0.93;
/// How far another kernel's extents may be, in doublings.
constexpr double reach = 2;

struct Chooser {
  /// The recorded schedule, if it is still legal, and its likely time over that
  /// of the default.
  std::optional<Pick> read(StringRef text, StringRef baselineText,
                           double ratio) const {
    std::optional<Schedule> schedule = Schedule::parse(text);
    if (!schedule || !space.contains(*schedule))
      return std::nullopt;
    Pick pick{*schedule, format::Origin::Tuned, ratio};
    std::optional<Schedule> baseline =
        baselineText.empty() ? standard : Schedule::parse(baselineText);
    if (baseline == standard)
      return pick;
    // It has beaten some other schedule, which only the estimate can compare;
    // and that cannot compare a CPU's schedules with a GPU's.
    if (!baseline || !space.contains(*baseline) ||
        ((*baseline)->group == 1) != (standard->group == 1))
      return std::nullopt;
    pick.ratio *= space.estimate(*baseline) / space.estimate(standard);
    return pick.ratio < 1 ? std::optional(pick) : std::nullopt;
  }

  Pick bestOf(ArrayRef<tilewright::Winner> winners) const {
    std::optional<Pick> best;
    for (const tilewright::Winner &winner : winners)
      if (!profile.keepsToFamily ||
          Schedule::parse(winner.baseline) == standard)
        if (auto pick =
                read(winner.variant.schedule, winner.baseline, winner.ratio);
            pick && (!best || pick->ratio < best->ratio))
          best = pick;
    return best.value_or(Pick{standard});
  }

  Pick borrow(const Schedule &schedule, Lender lender) const {
    if (schedule == standard ||
        schedule->standing(profile) == Standing::Unproven)
      return {standard};
    return {schedule, format::Origin::Borrowed, 0, lender};
  }

  Pick fromKin(const Precedent &record) const {
    std::optional<Pick> pick =
        read(record.schedule, record.baseline, record.ratio);
    if (!pick || pick->ratio >= clearGain)
      return {standard};
    return borrow(pick->schedule, record.kinship == Kinship::Family
                                      ? Lender::Family
                                      : Lender::OtherDriver);
  }

  /// The gain carries over where the two defaults are of a kind, less whatever
  /// the estimate expects the new extents to cost.
  Pick fromOtherShape(Precedents &precedents, const Precedent &record) const {
    if (record.ratio >= clearGainElsewhere)
      return {standard};
    Schedules adapted = precedents.adapt(record, kernel.formula());
    if (adapted.empty())
      return {standard};
    ScheduleSpace there(precedents.kernelOf(record)->formula(), profile);
    Schedule beaten = there.defaultSchedule();
    double loss = space.estimate(adapted[0]) / space.estimate(standard) /
                  (there.estimate(*precedents.scheduleOf(record)) /
                   there.estimate(beaten));
    bool carries = (record.baseline.empty() ||
                    Schedule::parse(record.baseline) == beaten) &&
                   beaten->name() == standard->name() &&
                   beaten.vectorLoop() == standard.vectorLoop() &&
                   record.ratio * std::max(loss, 1.0) < clearGainElsewhere;
    return carries ? borrow(adapted[0], Lender::OtherShape) : Pick{standard};
  }

  const KernelSource &kernel;
  const Profile &profile;
  const ScheduleSpace &space;
  Schedule standard;
};

} // namespace

Pick chooseSchedule(const KernelSource &kernel, const Profile &profile,
                    tilewright::DatabaseReader &database,
                    Precedents &precedents,
                    const std::optional<Schedule> &standard) {
  ScheduleSpace space(kernel.formula(), profile);
  Chooser chooser{kernel, profile, space,
                  standard ? *standard : space.defaultSchedule()};
  std::vector<tilewright::Winner> own;
  if (profile.device)
    own = database.winners(*profile.device, kernel.key());
  if (!own.empty() || profile.keepsToFamily)
    return chooser.bestOf(own);
  for (const Precedent &record : precedents.all())
    if (record.key == kernel.key() && record.kinship != Kinship::Same)
      return chooser.fromKin(record);
  auto nearest = precedents.alike(kernel, 1, reach);
  return nearest.empty() ? Pick{chooser.standard}
                         : chooser.fromOtherShape(precedents, *nearest.front());
}

} // namespace mlir::tw
