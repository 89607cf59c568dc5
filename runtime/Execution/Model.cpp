// Loads a package's first program: kernels first, as their variants decide how
// the weights are packed.

#include "runtime/Execution/Model.h"

#include <algorithm>

namespace tilewright {

Model::Model(std::shared_ptr<const Device> device, const Package &package,
             const std::filesystem::path &database)
    : owner(std::move(device)), plan(*package.table().programs.front()),
      loaded(loadKernels(package, *owner, database)),
      constants(package, plan, loaded.kernels, *owner) {}

std::size_t Model::launchCount() const {
  std::size_t count = 0;
  for (const auto &step : plan.steps)
    count += loaded.kernels[step->kernel].code.variant().launches.size();
  return count;
}

std::size_t Model::tunedKernelCount() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(loaded.kernels, &LoadedKernel::tuned));
}

} // namespace tilewright
