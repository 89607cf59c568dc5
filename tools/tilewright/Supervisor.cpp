// The child says which driver it is in, through a page that the two share.

#include "tools/tilewright/Supervisor.h"

#include "runtime/Device/Crashes.h"
#include "runtime/Device/Discovery.h"
#include "runtime/System/Subprocess.h"

#include <algorithm>

namespace tilewright::command {
namespace {

/// All zeros is how it starts.
struct Board {
  std::span<const Suspect> crashes() const { return {crashed.data(), count}; }

  Suspect current;
  std::array<Suspect, 64> crashed;
  std::size_t count;
};
static_assert(sizeof(Board) <= sharedPageBytes);

} // namespace

void superviseDrivers(const std::string &device) {
  if (selectorOrDefault(device) != hostName)
    superviseDrivers();
}

void superviseDrivers() {
  Board &board = *static_cast<Board *>(sharedPage());
  while (const std::optional<Ending> ending = continueInChild()) {
    const Suspect suspect = std::exchange(board.current, {});
    if (!suspect || !ending->mayBeCrash ||
        std::ranges::count(board.crashes(), suspect) > 0 ||
        board.count == board.crashed.size())
      endAs(*ending);
    board.crashed[board.count++] = suspect;
  }
  std::ranges::for_each(board.crashes(), recordCrash);
  reportSuspectsTo(board.current);
}

} // namespace tilewright::command
