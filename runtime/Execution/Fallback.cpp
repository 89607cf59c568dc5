// On each device, the order is: the best code with tuning records and binaries,
// the same target without them, and then each other target.

#include "runtime/Execution/Fallback.h"

#include "runtime/Base/Error.h"
#include "runtime/Device/Crashes.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Execution/PassedCheck.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Execution/SelfCheck.h"

#include <algorithm>

namespace tilewright {
namespace {

bool hasDriverCode(const format::PackageT &table) {
  return std::ranges::any_of(table.targets, [](const auto &target) {
    return !target->choices.empty() &&
           target->choices.front()->variant->format != format::CodeFormat::Host;
  });
}

bool usesShortcuts(const Model &model) {
  return model.device().benefitsFromBinaries() ||
         std::ranges::any_of(model.kernels(), [](const LoadedKernel &kernel) {
           return kernel.isFromDatabase || kernel.isFromBinary;
         });
}

class Loader {
public:
  Loader(const Package &package, const LoadOptions &options)
      : package(&package), options(&options) {}

  std::shared_ptr<const Model> load() && {
    for (const AvailableDevice *device : chooseDevices())
      if (const std::shared_ptr<Model> model = tryDevice(*device)) {
        explainDevice(device->info);
        model->addWarnings(warnings);
        return model;
      }
    throw Error(Fault::Device, firstFailure);
  }

private:
  bool suits(const DeviceInfo &device) const {
    return canRun(package->table(), device);
  }

  /// Never none. One that does not suit comes alone, to say what it lacks.
  std::vector<const AvailableDevice *> chooseDevices() const {
    const Suitability isSuited = std::bind_front(&Loader::suits, this);
    if (!options->selector.empty())
      return {&findDevice(options->selector, isSuited)};
    auto ranked = rankDevices(availableDevices(), "", isSuited);
    const AvailableDevice *host = &availableDevices().back();
    if (!suits(ranked.front()->info) && !hasDriverCode(package->table()))
      return {host};
    if (!options->fallsBack || !suits(host->info))
      std::erase(ranked, host);
    if (suits(host->info) && (ranked.empty() || !suits(ranked.front()->info)))
      throw Error(
          Fault::Device,
          package->name() +
              ": only the host can run the package, and falling "
              "back is forbidden; install a driver, or name the device 'host'");
    if (ranked.empty())
      throw Error(Fault::Device,
                  package->name() +
                      ": no device was found, and the package has no code "
                      "for this host; install an OpenCL or Vulkan driver, or "
                      "compile without --no-host");
    while (ranked.size() > 1 &&
           (!options->fallsBack || !suits(ranked.back()->info)))
      ranked.pop_back();
    return ranked;
  }

  /// Null if it fails.
  std::shared_ptr<Model> tryDevice(const AvailableDevice &available) {
    const Suspect suspect(available.info);
    const PassedCheck passed(*package, available.info);
    std::optional<CrashWatch> watch;
    std::shared_ptr<const Device> device;
    if (!attempt(deviceLabel(available.info), [&] {
          refuseIfCrashed(suspect, !options->selector.empty());
          if (!passed.exists() || isSupervised())
            watch.emplace(suspect);
          device = options->open(available);
        }))
      return nullptr;
    const auto targets = rankTargets(package->table(), device->info());
    for (CodeSources sources{options->database};;) {
      std::shared_ptr<Model> model;
      // Loading has already tried every target's code for each kernel.
      if (!attempt(deviceLabel(device->info()), [&] {
            model = std::make_shared<Model>(device, *package, sources);
          }))
        return nullptr;
      const std::string code =
          "target '" + model->target() + "' on " + deviceLabel(device->info());
      if (attempt(code, [&] { prove(model, passed); }))
        return model;
      const std::size_t next =
          sources.rejectedTargets +
          (sources.binaries && usesShortcuts(*model) ? 0 : 1);
      if (next >= targets.size() || !runsWhole(*targets[next], device->info()))
        return nullptr;
      sources = {.binaries = false, .rejectedTargets = next};
    }
  }

  void prove(const std::shared_ptr<const Model> &model,
             const PassedCheck &passed) const {
    if (options->checks && !passed.covers(*model)) {
      // Tuning may have changed the code since an earlier pass.
      const CrashWatch watch{Suspect(model->device().info())};
      if (!model->examples().empty())
        runSelfCheck(model);
      passed.remember(*model);
    }
    if (options->trial)
      options->trial(model);
  }

  /// Whether `action` ends without an Error of the device.
  bool attempt(const std::string &subject,
               const std::function<void()> &action) {
    try {
      action();
      return true;
    } catch (const Error &error) {
      if (error.fault() != Fault::Device)
        throw;
      if (firstFailure.empty())
        firstFailure = error.what();
      const std::string warning =
          "passed over " + subject + ": " + error.what();
      if (warnings.empty() || warnings.back() != warning)
        warnings.push_back(warning);
      return false;
    }
  }

  /// Says why a device that nobody named is no GPU.
  void explainDevice(const DeviceInfo &chosen) {
    if (!options->selector.empty())
      return;
    warnings.insert(warnings.begin(), passedOverApis().begin(),
                    passedOverApis().end());
    if (chosen.kind == format::DeviceKind::Gpu)
      return;
    for (const AvailableDevice &device : availableDevices())
      if (device.info.kind == format::DeviceKind::Gpu && !suits(device.info))
        warnings.push_back("passed over " + deviceLabel(device.info) +
                           ": the package has no code that it can run");
    // Beside an OpenCL CPU that would do, the host is simply the better choice.
    if (chosen.isHost() && hasDriverCode(package->table()) &&
        std::ranges::none_of(
            availableDevices(), [](const AvailableDevice &device) {
              return device.info.kind == format::DeviceKind::Cpu &&
                     device.info.identity.api == "opencl";
            }))
      warnings.push_back(package->name() +
                         ": no GPU or OpenCL device can run the package, so it "
                         "falls back to the host");
  }

  const Package *package;
  const LoadOptions *options;
  std::vector<std::string> warnings;
  std::string firstFailure;
};

} // namespace

std::shared_ptr<const Model> loadModel(const Package &package,
                                       const LoadOptions &options) {
  package.requireWeights();
  return Loader(package, options).load();
}

} // namespace tilewright
