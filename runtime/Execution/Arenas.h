// Where a program's tensors lie, in as many buffers as the device's limits
// demand.

#pragma once

#include "runtime/Execution/KernelLoader.h"
#include "runtime/Package/ShapedProgram.h"

#include <map>

namespace tilewright {

class Arenas {
public:
  Arenas() = default;
  /// Throws an Error that names any tensor which no buffer can hold.
  Arenas(const ShapedProgram &shaped, const StageOutline &outline,
         std::span<const LoadedKernel> kernels, const DeviceInfo &device);

  std::span<const std::uint64_t> bufferBytes() const { return sizes; }

  /// Whether its places also hold an open program's tensors at these shapes.
  bool suit(const ShapedProgram &shaped) const;

  /// `place` is that of one of the program's ports or operands, and `buffers`
  /// have at least bufferBytes().
  Location find(const format::Place &place,
                std::span<const std::unique_ptr<Buffer>> buffers) const;

  /// Some bytes of an arena, and then of a buffer.
  struct Stretch {
    std::uint32_t index = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

private:
  void divide(std::uint64_t limit);

  std::vector<std::uint64_t> sizes;
  std::size_t firstLifetime = 0;
  /// In an open program, one for each of the stage's lifetimes.
  std::vector<Stretch> tensors;
  /// In a fixed one, a tensor's number by its arena and its offset there.
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::size_t> numbers;
};

/// How an error names one of a step's operands.
std::string operandName(const format::StepT &step, format::Role role);

} // namespace tilewright
