// Loads a package's programs: kernels first, as their variants decide how the
// weights are packed.

#include "runtime/Execution/Model.h"

#include <algorithm>

namespace tilewright {

Model::Model(const std::shared_ptr<const Device> &device,
             const Package &package, const CodeSources &sources)
    : Model(device, package, loadKernels(package, *device, sources)) {}

Model::Model(std::shared_ptr<const Device> device, const Package &package,
             LoadedKernels kernels)
    : packageName(package.name()), owner(std::move(device)),
      loaded(std::move(kernels)), constants(package, loaded.kernels, *owner) {
  for (const auto &program : package.table().programs)
    plans.push_back(std::make_unique<format::ProgramT>(*program));
  for (const auto &example : package.table().program_examples)
    checks.push_back(*example);
}

void Model::addWarnings(std::span<const std::string> warnings) {
  loaded.warnings.insert(loaded.warnings.begin(), warnings.begin(),
                         warnings.end());
}

std::size_t Model::launchCount(std::size_t program) const {
  std::size_t count = 0;
  for (const auto &step : plans[program]->steps)
    count += loaded.kernels[step->kernel].code.variant().launches.size();
  return count;
}

std::size_t Model::tunedKernelCount() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(loaded.kernels, &LoadedKernel::tuned));
}

std::size_t Model::prebuiltKernelCount() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(loaded.kernels, &LoadedKernel::isFromBinary));
}

} // namespace tilewright
