// Each row says why it is there, so that it can go when its reason has.

#include "runtime/Device/Quirks.h"

#include "runtime/System/Process.h"

#include <algorithm>
#include <array>

namespace tilewright {
namespace {

struct Row {
  /// How the driver's name begins.
  std::string_view driver;
  DriverQuirk quirk;
  bool isOnlyOnCpu = false;
};

constexpr std::string_view pocl = "Portable Computing Language";

constexpr std::array rows{
    // Given `restrict`, version 2026.2 may drop a kernel's last store.
    Row{"Intel", DriverQuirk::MisreadsRestrict, true},
    // It has a cache of its own, and to give a binary it compiles each kernel
    // once more.
    Row{pocl, DriverQuirk::KeepsOwnBinaries},
    // Its threads sleep between launches, and Linux often wakes two on one
    // core, which halves a short kernel's speed.
    Row{pocl, DriverQuirk::LetsThreadsWander, true},
    // Waking them costs some 15 microseconds a launch, which commands that may
    // run together are spared.
    Row{pocl, DriverQuirk::SleepsBetweenCommands, true},
    // Lavapipe silently leaves a work-item's loops after 65,535 trips in all.
    Row{"llvmpipe", DriverQuirk::EndsLongLoops},
};

constexpr std::array<std::pair<std::uint32_t, const char *>, 5> vendors{{
    {0x1002, "amd"},
    {0x10de, "nvidia"},
    {0x13b5, "mali"},
    {0x5143, "adreno"},
    {0x8086, "intel"},
}};

} // namespace

bool hasQuirk(DriverQuirk quirk, std::string_view driver,
              format::DeviceKind kind) {
  return std::ranges::any_of(rows, [&](const Row &row) {
    return row.quirk == quirk && driver.starts_with(row.driver) &&
           (!row.isOnlyOnCpu || kind == format::DeviceKind::Cpu);
  });
}

std::string familyOfVendor(std::uint32_t vendor) {
  for (const auto &[id, family] : vendors)
    if (id == vendor)
      return family;
  return "";
}

void divertDriverCaches(const std::string &folder) {
  setEnvironmentVariable("POCL_CACHE_DIR", folder);
  setEnvironmentVariable("POCL_KERNEL_CACHE", "1");
  setEnvironmentVariable("CUDA_CACHE_DISABLE", "1");
  setEnvironmentVariable("__GL_SHADER_DISK_CACHE", "0");
  setEnvironmentVariable("NEO_CACHE_PERSISTENT", "0");
  setEnvironmentVariable("MESA_SHADER_CACHE_DISABLE", "true");
}

void forbidPinning() { setEnvironmentVariable("POCL_AFFINITY", "0"); }

Digest digestOfVisibleGpus() {
  Digest visible;
  for (const char *variable :
       {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
        "ZE_AFFINITY_MASK", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"})
    visible.add(environmentVariable(variable));
  return visible;
}

} // namespace tilewright
