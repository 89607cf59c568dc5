// The only file that knows every strategy.

#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

#define STRATEGY(Name) Schedule make##Name();
#include "compiler/Strategies/Strategies.def"

ArrayRef<Schedule> allStrategies() {
  static const Schedules all{
#define STRATEGY(Name) make##Name(),
#include "compiler/Strategies/Strategies.def"
  };
  return all;
}

} // namespace mlir::tw
