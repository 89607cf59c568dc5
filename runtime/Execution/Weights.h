// A package's weights on the device, packed as its kernels' variants read them.

#pragma once

#include "runtime/Execution/KernelLoader.h"

namespace tilewright {

class Weights {
public:
  /// Steps that read a weight in the same layout share one copy of it, whatever
  /// their programs.
  Weights(const Package &package, std::span<const LoadedKernel> kernels,
          const Device &device);

  /// Where a constant operand of a step lies.
  Location find(std::size_t program, std::size_t step,
                std::size_t operand) const {
    return locations[program][step][operand];
  }

private:
  std::vector<std::unique_ptr<Buffer>> buffers;
  std::vector<std::vector<std::vector<Location>>> locations;
};

} // namespace tilewright
