// The rules for choosing among targets, and for letting the tuning database
// override them.

#include "runtime/Execution/Selection.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/Variant.h"
#include "runtime/Package/Verifier.h"

#include <algorithm>
#include <tuple>

namespace tilewright {
namespace {

using format::ChoiceT;
using format::CodeFormat;
using format::KernelT;
using format::LaunchT;
using format::Origin;
using format::PackageT;
using format::TargetT;
using format::VariantT;

bool isMadeFor(const TargetT &target, const DeviceInfo &device) {
  return target.device && *target.device == device.identity;
}

/// Host code lists every level of its instruction set, and then any dot product
/// that it uses; other code has none.
std::span<const std::string> instructionSets(const TargetT &target) {
  std::span<const std::string> most;
  for (const auto &choice : target.choices)
    if (const VariantT &variant = *choice->variant;
        variant.format == CodeFormat::Host &&
        variant.features.size() > most.size())
      most = variant.features;
  return most;
}

/// Greater is better.
auto merit(const TargetT &target, const DeviceInfo &device) {
  return std::tuple(runsWhole(target, device), isMadeFor(target, device),
                    instructionSets(target).size(), target.kind == device.kind,
                    target.family == device.family, target.family.empty(),
                    !target.device);
}

std::string findObstacle(const LaunchT &launch, const DeviceInfo &device) {
  const std::vector<std::uint32_t> &size = launch.group_size;
  if (std::uint64_t{size[0]} * size[1] * size[2] > device.maxGroupSize)
    return "it needs a larger work-group than the device allows";
  if (launch.local_bytes > device.localMemoryBytes)
    return "it needs more local memory than the device has";
  if (launch.window_bytes > device.maxBindingBytes)
    return "it needs a larger binding than the device allows";
  if (launch.arguments.size() > device.maxBindings)
    return "it needs " + std::to_string(launch.arguments.size()) +
           " storage buffers, and the device allows " +
           std::to_string(device.maxBindings);
  if (launch.subgroup_size != 0 && launch.subgroup_size != device.subgroupSize)
    return "it needs subgroups of " + std::to_string(launch.subgroup_size);
  return "";
}

bool replaces(const Winner &winner, const Candidate &shipped) {
  if (!winner.baseline.empty())
    return winner.baseline == shipped.variant.schedule;
  return !shipped.tuned || shipped.ratio == 0 || winner.ratio < shipped.ratio;
}

} // namespace

bool isUsable(const VariantT &variant, const KernelT &kernel,
              const DeviceInfo &device) {
  try {
    verifyVariant(variant, kernel);
  } catch (const Error &) {
    return false;
  }
  // A damaged database may file one kernel's code under another's key.
  return std::ranges::all_of(variant.launches,
                             [&](const auto &launch) {
                               return launch->entry.starts_with(kernel.name);
                             }) &&
         findObstacle(variant, device).empty();
}

bool runsWhole(const TargetT &target, const DeviceInfo &device) {
  return std::ranges::all_of(target.choices, [&](const auto &choice) {
    return findObstacle(*choice->variant, device).empty() ||
           (choice->fallback &&
            findObstacle(*choice->fallback, device).empty());
  });
}

std::string describeFit(const TargetT &target, const DeviceInfo &device) {
  if (!runsWhole(target, device))
    return "no target runs whole on this device, so others fill in";
  if (isMadeFor(target, device))
    return "it was made for this device and driver";
  if (const auto sets = instructionSets(target); !sets.empty())
    return "it has the newest instructions that suit this processor, " +
           sets.back();
  if (!device.family.empty() && target.family == device.family)
    return "it was made for this device's family, " + device.family;
  if (target.kind == device.kind && target.family.empty() && !target.device)
    return "it is portable, and no target is for this device or its family";
  return "it was made for other devices, but no target fits better";
}

std::string findObstacle(const VariantT &variant, const DeviceInfo &device) {
  if (!device.accepts(variant.format))
    return "its code is in a format that the device does not take, " +
           std::string(formatName(variant.format));
  if (variant.convention != operandConvention)
    return "it uses operand convention " + std::to_string(variant.convention) +
           ", not " + std::to_string(operandConvention);
  for (const std::string &feature : variant.features)
    if (!device.has(feature))
      return "it needs " + feature;
  for (const auto &launch : variant.launches)
    if (std::string obstacle = findObstacle(*launch, device); !obstacle.empty())
      return obstacle;
  return "";
}

bool canRun(const PackageT &table, const DeviceInfo &device) {
  return std::ranges::any_of(table.targets, [&](const auto &target) {
    return runsWhole(*target, device);
  });
}

std::vector<const TargetT *> rankTargets(const PackageT &table,
                                         const DeviceInfo &device) {
  std::vector<const TargetT *> targets;
  for (const auto &target : table.targets) {
    const auto worse = std::ranges::find_if(targets, [&](const TargetT *other) {
      return merit(*other, device) < merit(*target, device);
    });
    targets.insert(worse, target.get());
  }
  return targets;
}

std::vector<Candidate> rankVariants(const PackageT &table, std::size_t kernel,
                                    std::span<const TargetT *const> targets,
                                    const DeviceInfo &device,
                                    DatabaseReader &database) {
  std::vector<Candidate> candidates;
  std::string obstacle = "the package has no target";
  std::uint32_t generator = 0;
  for (const TargetT *target : targets) {
    const ChoiceT &choice = *target->choices[kernel];
    generator = std::max(generator, choice.variant->generator);
    const std::string found = findObstacle(*choice.variant, device);
    // That code for another API cannot run says the least.
    if (target == targets.front() || device.accepts(choice.variant->format))
      obstacle = found;
    if (found.empty())
      candidates.push_back(
          {*choice.variant, target->name,
           choice.origin == Origin::Tuned && isMadeFor(*target, device),
           choice.ratio});
  }

  for (const TargetT *target : targets)
    if (const auto &fallback = target->choices[kernel]->fallback;
        fallback && findObstacle(*fallback, device).empty())
      candidates.push_back({*fallback, target->name});

  const KernelT &description = *table.kernels[kernel];
  std::optional<Candidate> best;
  for (Winner &winner : database.winners(device.identity, description.key))
    // An older generator may have had a fault that the package's has fixed.
    if (winner.variant.generator >= generator &&
        isUsable(winner.variant, description, device) &&
        (candidates.empty() || replaces(winner, candidates.front())))
      best = {std::move(winner.variant), "", true,
              winner.baseline.empty() ? winner.ratio : 0};
  if (best)
    candidates.insert(candidates.begin(), std::move(*best));

  if (candidates.empty())
    throw Error(Fault::Device, obstacle);
  return candidates;
}

} // namespace tilewright
