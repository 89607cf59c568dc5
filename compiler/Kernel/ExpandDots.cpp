// A word is taken apart once, where it is defined, so that all the products of
// a register tile share its bytes.

#include "compiler/Kernel/Lowering.h"

#include "compiler/Target/Number.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw {

void expandDots(Operation *root, function_ref<bool(DotOp)> keeps) {
  DenseMap<std::pair<Value, int>, std::array<Value, 4>> known;
  auto bytesOf = [&](Number word, bool isSigned) {
    auto [found, isNew] = known.try_emplace({word, isSigned});
    OpBuilder::InsertionGuard guard(word.builder().builder);
    word.builder().builder.setInsertionPointAfterValue(word);
    // No constant that was widened elsewhere is in scope here.
    auto constant = [&](int64_t value) {
      CodeBuilder &code = word.builder();
      Value scalar =
          code.constant(code.builder.getI32IntegerAttr(int32_t(value)));
      return Number(code,
                    widthOf(word) == 1
                        ? scalar
                        : vector::BroadcastOp::create(
                              code.builder, Value(word).getType(), scalar));
    };
    for (auto [place, byte] : llvm::enumerate(found->second))
      if (isNew)
        byte = isSigned
                   ? (word << constant(24 - 8 * int64_t(place)))
                         .apply<arith::ShRSIOp>(constant(24))
                   : (word >> constant(8 * int64_t(place))) & constant(0xff);
    return found->second;
  };
  root->walk([&](DotOp op) {
    if (keeps && keeps(op))
      return;
    replaceOperation(op, [&](ArrayRef<Number> x) -> Value {
      std::array left = bytesOf(x[0], /*isSigned=*/false);
      std::array right = bytesOf(x[1], /*isSigned=*/true);
      CodeBuilder &code = x[0].builder();
      auto product = [&](size_t place) {
        return Number(code, left[place]) * Number(code, right[place]);
      };
      Number sum = product(0);
      for (size_t place : {1, 2, 3})
        sum = sum + product(place);
      return sum;
    });
  });
}

} // namespace mlir::tw
