// What a stage at one set of sizes needs of a device: the sizes of each
// step, and where each tensor lies. Making one calls no driver.

#pragma once

#include "runtime/Execution/Arenas.h"

namespace tilewright {

/// Groups the steps that run one kernel on the same extents, as the layers of a
/// model do, so that a plan works out their sizes once.
struct StepKinds {
  StepKinds(const format::ProgramT &program, const StageOutline &outline);

  std::size_t firstStep = 0;
  /// For each step from that one, the number of its kind. They count up.
  std::vector<std::size_t> ofStep;
  std::size_t count = 0;
};

/// For a tensor that does not fit where its package puts it.
Error outgrown();

class Plan {
public:
  /// Throws an Error if the device cannot take the shapes. `kinds` must outlive
  /// the result. It keeps the places of `earlier`, a plan of the same stage, if
  /// they suit.
  Plan(const ShapedProgram &shaped, const StageOutline &outline,
       const StepKinds &kinds, std::span<const LoadedKernel> kernels,
       const DeviceInfo &device, const Plan *earlier = nullptr);

  /// Whether the step has the sizes and the places that it had in `earlier`.
  bool isUnchanged(std::size_t step) const {
    return keepsPlaces && kindOf(step).isUnchanged;
  }

  const Arenas &arenas() const { return places; }
  /// Slots, and the bytes that each must hold.
  std::span<const std::pair<std::uint32_t, std::uint64_t>> claims() const {
    return claimed;
  }
  const KernelSizes &sizesOf(std::size_t step) const {
    return kindOf(step).sizes;
  }
  const OperandSizes &operandsOf(std::size_t step) const {
    return kindOf(step).operands;
  }
  /// Whether the step has anything to write.
  bool runs(std::size_t step) const { return kindOf(step).runs; }

  /// For each position in a variant's scratch list, the most that any step
  /// needs. Steps run one after another, so they share those arrays.
  std::span<const std::uint64_t> scratchBytes() const { return scratch; }

  /// The values of all the kernels' symbols, and where a step's start in them.
  std::span<const std::byte> symbolBytes() const {
    return std::as_bytes(std::span(symbols));
  }
  std::uint64_t symbolOffset(std::size_t step) const {
    return kindOf(step).symbolOffset;
  }

private:
  struct Kind {
    OperandSizes operands;
    KernelSizes sizes;
    bool runs = true;
    std::uint64_t symbolOffset = 0;
    bool isUnchanged = false;
  };

  const Kind &kindOf(std::size_t step) const {
    return all[kinds->ofStep[step - kinds->firstStep]];
  }
  void addKind(const ShapedProgram &shaped, const format::StepT &step,
               const LoadedKernel &loaded, const DeviceInfo &device);

  const StepKinds *kinds;
  std::vector<Kind> all;
  std::vector<std::uint64_t> scratch;
  std::vector<std::int32_t> symbols;
  Arenas places;
  bool keepsPlaces;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> claimed;
};

} // namespace tilewright
