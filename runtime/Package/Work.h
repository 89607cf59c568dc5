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

/// How often all the programs together are taken to run each kernel. One that
/// they never are may be unsafe to run at its typical sizes.
inline std::vector<double> countRuns(const format::PackageT &package) {
  std::vector<double> runs(package.kernels.size());
  for (const auto &program : package.programs) {
    auto stage = program->stages.begin();
    for (std::size_t i = 0; i < program->steps.size(); ++i) {
      while (stage != program->stages.end() && (*stage)->end_step <= i)
        ++stage;
      runs[program->steps[i]->kernel] +=
          stage == program->stages.end() ? 1 : (*stage)->repeats;
    }
  }
  return runs;
}

} // namespace tilewright
