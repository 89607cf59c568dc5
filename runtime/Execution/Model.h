// A package loaded onto a device: its kernels built and its weights in place.
// It never changes, so sessions on any number of threads can share it.

#pragma once

#include "runtime/Execution/Courier.h"
#include "runtime/Execution/KernelLoader.h"
#include "runtime/Execution/Weights.h"
#include "runtime/Package/Programs.h"

namespace tilewright {

class Model {
public:
  /// The model does not refer to `package` afterwards.
  Model(const std::shared_ptr<const Device> &device, const Package &package,
        const CodeSources &sources = {});
  /// With kernels that have been built already.
  Model(std::shared_ptr<const Device> device, const Package &package,
        LoadedKernels kernels);

  /// Puts these before its own, while it is not yet shared.
  void addWarnings(std::span<const std::string> warnings);

  const std::string &name() const { return packageName; }
  const Device &device() const { return *owner; }
  const std::shared_ptr<const Device> &sharedDevice() const { return owner; }
  const std::shared_ptr<Courier> &courier() const { return copier; }
  Programs programs() const { return plans; }
  std::span<const LoadedKernel> kernels() const { return loaded.kernels; }
  const Weights &weights() const { return constants; }
  const std::string &target() const { return loaded.target; }
  const std::string &reason() const { return loaded.reason; }
  /// The self-check: none, or one for each program.
  std::span<const format::ExampleT> examples() const { return checks; }
  std::span<const std::string> warnings() const { return loaded.warnings; }

  /// The launches of one run of a program.
  std::size_t launchCount(std::size_t program) const;
  /// The kernels whose variant was tuned on this very device.
  std::size_t tunedKernelCount() const;
  /// Those that came from the package's device binaries.
  std::size_t prebuiltKernelCount() const;

private:
  std::string packageName;
  std::shared_ptr<const Device> owner;
  std::shared_ptr<Courier> copier = std::make_shared<Courier>(owner);
  std::vector<std::unique_ptr<format::ProgramT>> plans;
  std::vector<format::ExampleT> checks;
  LoadedKernels loaded;
  Weights constants;
};

} // namespace tilewright
