// A driver's time grows with the length of the code, and one unrolled
// convolution can take as long to build as ten other candidates.

#include "tuner/Search/CodeAllowance.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// For each second of a kernel's time. PoCL builds about three times as much.
constexpr double bytesPerSecond = 10e3;
/// Code about as long as the standard's is always allowed.
constexpr double overStandard = 1.25;
/// After this many in one turn, the source is taken to have no shorter code.
constexpr std::size_t patience = 16;
/// The longest beyond these are never tried.
constexpr std::size_t maxKept = 64;

} // namespace

CodeAllowance::CodeAllowance(double seconds, std::size_t standardBytes)
    : maxBytes(std::max(bytesPerSecond * seconds,
                        overStandard * static_cast<double>(standardBytes))) {}

CodeAllowance::Variants CodeAllowance::choose(std::size_t count,
                                              const Source &source) {
  Variants chosen;
  const std::size_t enough = passedOver.size() + patience;
  while (chosen.size() < count && passedOver.size() < enough) {
    std::optional<Variants> offered = source(count - chosen.size());
    if (!offered)
      break;
    for (format::VariantT &variant : *offered)
      if (const std::size_t bytes = variant.code.size();
          static_cast<double>(bytes) > maxBytes)
        passedOver.emplace(bytes, std::move(variant));
      else
        chosen.push_back(std::move(variant));
  }
  while (chosen.size() < count && !passedOver.empty())
    chosen.push_back(
        std::move(passedOver.extract(passedOver.begin()).mapped()));
  while (passedOver.size() > maxKept)
    passedOver.erase(std::prev(passedOver.end()));
  return chosen;
}

} // namespace tilewright::tuner
