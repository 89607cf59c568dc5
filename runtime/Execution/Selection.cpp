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

using namespace format;

bool isMadeFor(const TargetT &target, const DeviceInfo &device) {
  return target.device && *target.device == device.identity;
}

/// Greater is better.
auto merit(const TargetT &target, const Device &device) {
  const bool runsWhole =
      std::ranges::all_of(target.choices, [&](const auto &choice) {
        return findObstacle(*choice->variant, device).empty();
      });
  return std::tuple(runsWhole, isMadeFor(target, device.info()),
                    target.kind == device.info().kind, !target.device);
}

bool fitsKernel(const VariantT &variant, const KernelT &kernel) {
  try {
    verifyVariant(variant, kernel);
    return true;
  } catch (const Error &) {
    return false;
  }
}

} // namespace

std::string findObstacle(const VariantT &variant, const Device &device) {
  const DeviceInfo &info = device.info();
  if (!device.accepts(variant.format))
    return "its code is in a format that the device does not take";
  if (variant.convention != operandConvention)
    return "it uses operand convention " + std::to_string(variant.convention) +
           ", not " + std::to_string(operandConvention);
  for (const std::string &feature : variant.features)
    if (std::ranges::find(info.features, feature) == info.features.end())
      return "it needs " + feature;
  for (const auto &launch : variant.launches) {
    const std::vector<std::uint32_t> &size = launch->group_size;
    if (std::uint64_t{size[0]} * size[1] * size[2] > info.maxGroupSize)
      return "it needs a larger work-group than the device allows";
  }
  return "";
}

std::vector<const TargetT *> rankTargets(const PackageT &table,
                                         const Device &device) {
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
                                    const Device &device,
                                    DatabaseReader &database) {
  std::vector<Candidate> candidates;
  std::string obstacle = "the package has no target";
  std::uint32_t generator = 0;
  for (const TargetT *target : targets) {
    const ChoiceT &choice = *target->choices[kernel];
    generator = std::max(generator, choice.variant->generator);
    obstacle = findObstacle(*choice.variant, device);
    if (obstacle.empty())
      candidates.push_back({*choice.variant, target->name,
                            choice.origin == Origin::Tuned &&
                                isMadeFor(*target, device.info())});
  }

  const KernelT &description = *table.kernels[kernel];
  std::optional<VariantT> winner =
      database.winner(device.info().identity, description.key);
  // An older generator may have had a fault that the package's has fixed.
  if (winner && winner->generator >= generator &&
      fitsKernel(*winner, description) && findObstacle(*winner, device).empty())
    candidates.insert(candidates.begin(), {std::move(*winner), "", true});

  if (candidates.empty())
    throw Error(Fault::Device, obstacle);
  return candidates;
}

} // namespace tilewright
