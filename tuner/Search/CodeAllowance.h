// Keeps a short budget from going on a few candidates that are slow to build.
// The time grows with the length of the code, which is counted in operations,
// and one unrolled convolution can take as long as forty other candidates.

#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <vector>

namespace tilewright::tuner {

template <typename Candidate>
class CodeAllowance {
public:
  /// Each with the length of its code.
  using Offers = std::vector<std::pair<std::size_t, Candidate>>;

  /// Allows code of any length.
  CodeAllowance() = default;
  /// Code about as long as the standard's is allowed too.
  CodeAllowance(double length, std::size_t standardLength)
      : maxLength(
            std::max(length, 1.25 * static_cast<double>(standardLength))) {}

  /// The next `count` candidates whose code is short enough. `source` gives up
  /// to so many new ones, or none once it has run out. If it has too few, the
  /// shortest that were passed over make up the number.
  std::vector<Candidate>
  choose(std::size_t count, const std::function<Offers(std::size_t)> &source) {
    std::vector<Candidate> chosen;
    const std::size_t enough = passedOver.size() + patience;
    while (chosen.size() < count && passedOver.size() < enough) {
      const Offers offered = source(count - chosen.size());
      if (offered.empty())
        break;
      for (const auto &[length, candidate] : offered)
        if (static_cast<double>(length) > maxLength)
          passedOver.emplace(length, candidate);
        else
          chosen.push_back(candidate);
    }
    while (chosen.size() < count && !passedOver.empty())
      chosen.push_back(
          std::move(passedOver.extract(passedOver.begin()).mapped()));
    return chosen;
  }

private:
  /// After this many in one turn, the source is taken to have no shorter code.
  static constexpr std::size_t patience = 8;

  double maxLength = HUGE_VAL;
  /// By length.
  std::multimap<std::size_t, Candidate> passedOver;
};

} // namespace tilewright::tuner
