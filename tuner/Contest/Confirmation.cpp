// A winner that is plainly slower in its place gives way to the standard. If
// the model is still plainly slower, as winners may slow their neighbours, they
// all do.

#include "tuner/Contest/Confirmation.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"

namespace tilewright::tuner {
namespace {

/// The worker holds the weights three times.
constexpr std::uint64_t maxWeightBytes = std::uint64_t{1} << 30;
constexpr double loadedBytesPerSecond = 300e6;

void addChoice(format::TargetT &target, const format::VariantT &variant) {
  target.choices.emplace_back(std::make_unique<format::ChoiceT>())->variant =
      std::make_unique<format::VariantT>(variant);
}

format::PackageT withBothSides(const Laboratory &lab,
                               std::span<Contest *const> contests) {
  format::PackageT table = lab.package;
  table.binaries.clear();
  table.targets.clear();
  for (const char *name : {"standards", "winners"})
    table.targets.emplace_back(std::make_unique<format::TargetT>())->name =
        name;
  for (Contest *contest : contests) {
    const format::VariantT standard = contest->opening().variants.front();
    addChoice(*table.targets[0], standard);
    addChoice(*table.targets[1],
              contest->hasWinner() ? contest->leader() : standard);
    lab.worker.watch();
  }
  return table;
}

} // namespace

std::string findConfirmationObstacle(const format::PackageT &package) {
  if (package.weightless)
    return "the package has no weights";
  return countWeightBytes(package) > maxWeightBytes
             ? "its weights take over 1 GiB"
             : "";
}

double estimateLoading(const format::PackageT &package) {
  return static_cast<double>(countWeightBytes(package)) / loadedBytesPerSecond;
}

Confirmation confirmWinners(Laboratory &lab, std::span<Contest *const> contests,
                            WeightBytes weights, double effortSeconds) {
  ModelMeasurement found;
  try {
    found = lab.worker.measureModel(withBothSides(lab, contests), weights,
                                    effortSeconds);
  } catch (const Error &error) {
    return {.obstacle = error.what()};
  }
  const bool isSlower = found.leastRatio > 1;
  Confirmation result{found.standardSeconds,
                      found.standardSeconds * (isSlower ? 1 : found.ratio)};
  for (std::size_t k = 0; k < contests.size(); ++k)
    if (contests[k]->hasWinner() &&
        found.kernelRatios[k] > (isSlower ? 0 : 1)) {
      contests[k]->overturn(
          std::max(found.kernelRatios[k], isSlower ? found.ratio : 1));
      ++result.overturned;
    }
  return result;
}

} // namespace tilewright::tuner
