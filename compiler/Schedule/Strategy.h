// A way to run a kernel's loops, with its knobs at one setting. Each folder of
// compiler/Strategies holds one subclass.

#pragma once

#include "compiler/Formula/Formula.h"
#include "compiler/Schedule/Knob.h"
#include "compiler/Target/Profile.h"

namespace mlir::tw {

class Launches;
struct PackedFormula;
class Schedule;
class ScheduleSpace;
using Schedules = std::vector<Schedule>;
/// Why a schedule cannot run a formula, or nothing if it can.
using Flaw = std::optional<std::string>;

constexpr int64_t maxTileSize = 256;
/// Of a task's own arrays. CPU drivers keep them on a thread's stack.
constexpr int64_t maxPrivateBytes = 1 << 20;

/// A default comes from the strategies of the highest standing that suit the
/// kernel.
enum class Standing : uint8_t {
  /// Used only where the tuner has checked it on that very device.
  Unproven,
  /// Left to the tuner. On a CPU, these are estimated as if on a GPU.
  Searched,
  Ordinary,
  Preferred,
};

/// Something that follows from the knobs, and that a kernel's time tends to
/// follow in turn.
struct Measure {
  double value = 0;
  /// As a knob's.
  double effect = 0;
  /// Values so far apart tell nothing of each other. Zero is for a hash.
  double doublings = 3;

  static Measure ofKind(double effect, const auto &...choices) {
    return {double(size_t(llvm::hash_combine(choices...)) % (1 << 24)), effect,
            0};
  }
};

// NOLINTNEXTLINE(cppcoreguidelines-special-member-functions)
struct Strategy {
  virtual ~Strategy() = default;
  virtual std::unique_ptr<Strategy> clone() const = 0;

  // The configuration.
  virtual StringRef name() const = 0;
  virtual Knobs knobs() = 0;
  /// Each knob is within its range. What follows asks for no flaw, unless it
  /// takes a space.
  virtual Flaw findFlaw(const Formula &formula) const = 0;
  /// Whether the device has the memory and the features.
  virtual bool fits(const Formula &formula, const Profile &profile) const = 0;

  // The space.
  virtual Standing standing(const Profile &profile) const = 0;
  /// Among these are the `count` best by the estimate. Each can be estimated,
  /// but need not lie in the space. The knobs' setting plays no part.
  virtual Schedules candidates(const ScheduleSpace &space,
                               size_t count) const = 0;
  /// Where a search should start from, besides the `promising` ones. By
  /// default, on a GPU, the best two.
  virtual Schedules openings(const ScheduleSpace &space,
                             const Schedules &promising) const;
  /// Those that differ in one choice: by default, each turn of one knob. Some
  /// repeat, and some lie outside the space.
  virtual Schedules changes(const ScheduleSpace &space) const;
  /// Sets the knobs that follow from the others, and spells settings that mean
  /// the same in the same way.
  virtual void tidy(const ScheduleSpace & /*space*/) {}
  /// This setting, which was made for loops like the space's, cut to them; and
  /// then any others that are worth a trial.
  virtual Schedules adapted(const ScheduleSpace &space,
                            const Formula &madeFor) const;

  /// Settings like this one whose weights are packed in panels of `width`.
  virtual Schedules withPanels(const ScheduleSpace &space, int64_t width) const;

  // The cost.
  /// In cycles of one compute unit. Only the ranking matters.
  virtual double estimate(const Formula &formula,
                          const Profile &profile) const = 0;
  /// Each place means the same for every kernel.
  virtual SmallVector<Measure> measures(const Formula & /*formula*/) const {
    return {};
  }
  /// Equal for settings with much the same innermost code. A device tends to
  /// favour a shape for all its kernels.
  virtual size_t shape() const = 0;

  // The emitter.
  virtual PackedFormula pack(const Formula &formula) const = 0;
  virtual void emit(Launches &launches) const = 0;

  /// Work-items in a work-group.
  int64_t group = 1;
};

template <typename Self, typename Base = Strategy>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility)
struct StrategyOf : Base {
  std::unique_ptr<Strategy> clone() const override {
    return std::make_unique<Self>(static_cast<const Self &>(*this));
  }
};

/// One of each, with its knobs at their lowest.
ArrayRef<Schedule> allStrategies();

} // namespace mlir::tw
