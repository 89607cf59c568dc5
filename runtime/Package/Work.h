// How much arithmetic a package's programs do.

#pragma once

#include "runtime/Package/Format_generated.h"

namespace tilewright {

/// The operations of one run, as the model states them.
inline double countFlops(const format::PackageT &package,
                         const format::ProgramT &program) {
  double flops = 0;
  for (const auto &step : program.steps)
    flops += static_cast<double>(package.kernels[step->kernel]->flops);
  return flops;
}

} // namespace tilewright
