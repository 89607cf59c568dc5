// Modules are cut as the runtime cuts them: one for all kernels, but for SPIR-V
// under OpenCL one each.

#include "tools/tilewright-compiler/DeviceBinaries.h"

#include "runtime/Execution/Selection.h"
#include "tools/Console/ProgramMain.h"

namespace tilewright {
namespace {

void addBinaries(format::PackageT &table, tuner::Worker &worker) {
  const DeviceInfo &device = worker.device();
  if (device.isHost() || !canRun(table, device))
    throw Error(Fault::Device,
                "--device-binaries found no driver that can run the package; "
                "name a device with --target");
  std::vector<const format::KernelT *> kernels;
  std::vector<const format::VariantT *> variants;
  auto build = [&] {
    table.binaries.push_back(std::make_unique<format::DeviceBinaryT>(
        worker.buildBinary(kernels, variants)));
    kernels.clear();
    variants.clear();
  };
  for (auto [kernel, choice] : llvm::zip_equal(
           table.kernels, rankTargets(table, device).front()->choices)) {
    kernels.push_back(kernel.get());
    variants.push_back(findObstacle(*choice->variant, device).empty()
                           ? choice->variant.get()
                           : choice->fallback.get());
    if (variants.back()->format == format::CodeFormat::OpenCLSpirv)
      build();
  }
  if (!variants.empty())
    build();
}

} // namespace

void addDeviceBinaries(format::PackageT &table,
                       const std::vector<TargetRequest> &targets) {
  std::set<std::string> addresses;
  tuner::WorkerOptions options;
  for (const TargetRequest &target : targets) {
    if (target.profile.isHost())
      continue;
    options.formats.push_back(target.profile.format);
    if (!target.profile.address.empty())
      addresses.insert(target.profile.address);
  }
  for (const std::string &address :
       addresses.empty() ? std::set<std::string>{""} : addresses) {
    tuner::Worker worker(address, options);
    addBinaries(table, worker);
    if (addresses.empty())
      report("note", "no target is a device at hand, so the binaries are for " +
                         worker.device().identity.name);
  }
}

} // namespace tilewright
