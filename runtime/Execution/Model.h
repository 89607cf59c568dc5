// A package loaded onto a device: its kernels built and its weights in place.
// It never changes, so sessions on any number of threads can share it.

#pragma once

#include "runtime/Execution/KernelLoader.h"
#include "runtime/Execution/Weights.h"
#include "runtime/Package/Programs.h"

namespace tilewright {

class Model {
public:
  /// `database` is the path of a tuning database, or empty for none. The model
  /// does not refer to `package` afterwards.
  Model(std::shared_ptr<const Device> device, const Package &package,
        const std::filesystem::path &database);

  const Device &device() const { return *owner; }
  Programs programs() const { return plans; }
  std::span<const LoadedKernel> kernels() const { return loaded.kernels; }
  const Weights &weights() const { return constants; }
  const std::string &target() const { return loaded.target; }
  std::span<const std::string> warnings() const { return loaded.warnings; }

  /// The launches of one run of a program.
  std::size_t launchCount(std::size_t program) const;
  /// The kernels whose variant was tuned on this very device.
  std::size_t tunedKernelCount() const;

private:
  std::shared_ptr<const Device> owner;
  std::vector<std::unique_ptr<format::ProgramT>> plans;
  LoadedKernels loaded;
  Weights constants;
};

} // namespace tilewright
