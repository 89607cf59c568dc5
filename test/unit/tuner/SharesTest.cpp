// How code is divided among builders.

#include "tuner/Measure/Shares.h"
#include "test/unit/Catch.h"

using namespace tilewright::tuner;

namespace {

using Sizes = std::vector<std::size_t>;
using Shares = std::vector<Sizes>;

} // namespace

TEST_CASE("two long programs go to different builders") {
  CHECK(shareEvenly(Sizes{44, 10, 37, 12}, 2) == Shares{{0, 1}, {2, 3}});
  CHECK(shareEvenly(Sizes{10, 90, 20, 30}, 2) == Shares{{1}, {0, 2, 3}});
}

TEST_CASE("no share is empty") {
  CHECK(shareEvenly(Sizes{5, 7}, 4) == Shares{{1}, {0}});
  CHECK(shareEvenly(Sizes{0, 0, 0}, 3) == Shares{{0}, {1}, {2}});
  CHECK(shareEvenly(Sizes{}, 2).empty());
}
