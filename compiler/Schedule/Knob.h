// One choice that a strategy offers. Printing, parsing, the search and its cost
// model know a schedule only through its table of these.

#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <variant>

namespace mlir::tw {

using Sizes = SmallVector<int64_t>;

struct Knob {
  /// A search doubles and halves a Size or a PowerOfTwo, and flips a Flag. Only
  /// the strategy knows how to change the VectorLoop, or a Label such as an
  /// order.
  enum Kind : uint8_t { Flag, Size, PowerOfTwo, VectorLoop, Label };

  StringRef name;
  std::variant<bool *, int64_t *, Sizes *> place;
  Kind kind = Flag;
  /// Of each value. A schedule's text leaves out a knob that is at its lowest,
  /// so for a new knob that must mean what older schedules did.
  int64_t lowest = kind == Size || kind == PowerOfTwo ? 1
                   : kind == VectorLoop               ? -1
                                                      : 0;
  int64_t highest = kind == Flag ? 1 : int64_t(1) << 32;
  /// How much it tends to change the logarithm of a kernel's time.
  double effect = 0.04;
  /// Whether it leaves the innermost code alone. When two schedules are
  /// crossed, one gives these knobs and one the rest.
  bool isOuter = false;
  /// If set, whether a search turns it only for a CPU, or only for a GPU.
  std::optional<bool> isForCpu;

  Knob within(int64_t low, int64_t high) && {
    lowest = low, highest = high;
    return *this;
  }
  Knob weighing(double typical) && { return effect = typical, *this; }
  Knob outer() && { return isOuter = true, *this; }
  Knob onlyForCpu(bool cpu = true) && { return isForCpu = cpu, *this; }

  bool isList() const { return std::holds_alternative<Sizes *>(place); }
  /// A flag or a number is a list of one.
  Sizes get() const;
  void set(ArrayRef<int64_t> values) const;
  bool admits(int64_t value) const;
  /// Whether it is above its lowest, or a list that is not empty.
  bool isTurned() const;
};

using Knobs = SmallVector<Knob, 16>;

} // namespace mlir::tw
