// Which candidates a budget can afford to build.

#include "tuner/Search/CodeAllowance.h"
#include "test/unit/Catch.h"

#include <deque>

using namespace tilewright::tuner;

namespace {

using Kilobytes = std::vector<std::size_t>;

struct Turns {
  Kilobytes next(std::size_t count) {
    Kilobytes lengths;
    for (const auto &variant :
         allowance.choose(count, std::bind_front(&Turns::offer, this)))
      lengths.push_back(variant.code.size() / 1000);
    return lengths;
  }

  std::optional<CodeAllowance::Variants> offer(std::size_t count) {
    if (offers.empty())
      return std::nullopt;
    CodeAllowance::Variants variants(std::min(count, offers.size()));
    for (auto &variant : variants) {
      variant.code.resize(offers.front() * 1000);
      offers.pop_front();
    }
    return variants;
  }

  CodeAllowance allowance;
  std::deque<std::size_t> offers;
};

} // namespace

TEST_CASE("a short budget leaves long code until there is no other") {
  Turns turns{{4, 10'000}, {300, 20, 90, 30, 10, 35}};
  CHECK(turns.next(3) == Kilobytes{20, 30, 10});
  CHECK(turns.next(2) == Kilobytes{35, 90});
  CHECK(turns.next(2) == Kilobytes{300});
  CHECK(turns.next(2).empty());
}

TEST_CASE("a long budget takes candidates as they come") {
  for (const auto &allowance : {CodeAllowance(), CodeAllowance(60, 10'000)})
    CHECK(Turns{allowance, {300, 20, 90}}.next(2) == Kilobytes{300, 20});
}

TEST_CASE("code as long as the default's is tried in any budget") {
  CHECK(Turns{{0.1, 80'000}, {120, 90, 20}}.next(2) == Kilobytes{90, 20});
}

TEST_CASE("a kernel with only long code still gets its turn") {
  Turns turns{{1, 1000}, std::deque<std::size_t>(1000, 200)};
  turns.offers[5] = 100;
  CHECK(turns.next(2) == Kilobytes{100, 200});
  CHECK(turns.offers.size() > 950);
}
