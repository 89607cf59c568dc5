// Which candidates a budget can afford to build.

#include "tuner/Search/CodeAllowance.h"
#include "test/unit/Catch.h"

#include <deque>

using namespace tilewright::tuner;

namespace {

using Lengths = std::vector<std::size_t>;
/// A candidate is its own length.
using Allowance = CodeAllowance<std::size_t>;

struct Turns {
  Lengths next(std::size_t count) {
    return allowance.choose(count, std::bind_front(&Turns::offer, this));
  }

  Allowance::Offers offer(std::size_t count) {
    Allowance::Offers lengths;
    for (; lengths.size() < count && !offers.empty(); offers.pop_front())
      lengths.emplace_back(offers.front(), offers.front());
    return lengths;
  }

  Allowance allowance;
  std::deque<std::size_t> offers;
};

} // namespace

TEST_CASE("a short budget leaves long code until there is no other") {
  Turns turns{{40, 10}, {300, 20, 90, 30, 10, 35}};
  CHECK(turns.next(3) == Lengths{20, 30, 10});
  CHECK(turns.next(2) == Lengths{35, 90});
  CHECK(turns.next(2) == Lengths{300});
  CHECK(turns.next(2).empty());
}

TEST_CASE("a long budget takes candidates as they come") {

  for (const auto &allowance : {Allowance(), Allowance(600, 10)})
    CHECK(Turns{allowance, {300, 20, 90}}.next(2) == Lengths{300, 20});
}

TEST_CASE("code as long as the default's is tried in any budget") {
  CHECK(Turns{{1, 80}, {120, 90, 20}}.next(2) == Lengths{90, 20});
}

TEST_CASE("a kernel with only long code still gets its turn") {
  Turns turns{{10, 1}, std::deque<std::size_t>(1000, 200)};
  turns.offers[5] = 100;
  CHECK(turns.next(2) == Lengths{100, 200});
  CHECK(turns.offers.size() > 950);
}
