// Parts are added in the order of the members, so that every run gives the same
// bits.

#include "compiler/Kernel/Group/TeamSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

void forEachTeamSum(CodeBuilder &code, const Schedule &schedule,
                    const Index &item, Value shared, int64_t count,
                    int64_t width,
                    function_ref<void(const Index &, Value)> use) {
  int64_t vectors = count / width;
  auto addUp = [&](const Index &number) {
    Index position = number * width + lanes(width);
    Value total = code.load(shared, position);
    for (int64_t member = 1; member < schedule.team; ++member)
      total = arith::AddFOp::create(
          code.builder, total, code.load(shared, position + member * count));
    use(number, total);
  };
  code.forEach(llvm::divideCeilSigned(vectors, schedule.group),
               [&](const Index &round) {
                 Index number = round * schedule.group + item;
                 code.when(Bound{number, vectors},
                           [&] { addUp(code.within(number, vectors)); });
               });
}

} // namespace mlir::tw
