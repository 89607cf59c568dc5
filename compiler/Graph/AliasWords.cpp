// Where the bytes that a kernel joins into words lie side by side, its result
// is the memory that they are in.

#include "compiler/Passes.h"

#include "compiler/Formula/Formula.h"
#include "compiler/Graph/TensorOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

#define GEN_PASS_DEF_ALIASWORDS
#include "compiler/Passes.h.inc"

namespace {

/// Whether `term` is the bytes from number `first` to `first + last` of the
/// input, lowest first.
bool joinsBytes(const Term *term, const Index &first, int64_t last) {
  if (last > 0) {
    if (!isa_and_present<arith::OrIOp>(term->op) ||
        !joinsBytes(term->operands[0], first, last - 1))
      return false;
    term = term->operands[1];
    if (!isa_and_present<arith::ShLIOp>(term->op) ||
        term->operands[1]->constant != IntegerAttr::get(term->type, 8 * last) ||
        term->operands[1]->kind != Term::Kind::Constant)
      return false;
    term = term->operands[0];
  }
  if (!isa_and_present<arith::ExtUIOp>(term->op))
    return false;
  const Term *read = term->operands[0];
  return read->kind == Term::Kind::Read && read->lookups.empty() &&
         read->index == first + last;
}

bool onlyJoinsBytes(KernelOp kernel) {
  if (kernel.getInputs().size() != 1 || kernel.isConstant(0) ||
      !getElementTypeOrSelf(kernel.getInputs()[0]).isInteger(8) ||
      !getElementTypeOrSelf(kernel.getOutput()).isInteger(32))
    return false;
  FailureOr<Formula> formula = traceFormula(kernel);
  return succeeded(formula) &&
         joinsBytes(formula->result, formula->pointIndex() * 4, 3);
}

struct AliasWords : impl::AliasWordsBase<AliasWords> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](LaunchOp launch) {
      auto kernel = symbols.lookup<KernelOp>(launch.getKernel());
      if (launch.getInPlace() || !onlyJoinsBytes(kernel))
        return;
      Value bytes = launch.getInputs().front();
      if (insetOf(bytes) || !isOnlyRead(bytes) || !isOnlyRead(launch))
        return;
      OpBuilder builder(launch);
      launch.replaceAllUsesWith(Value(
          AliasOp::create(builder, launch.getLoc(), launch.getType(), bytes)));
      launch.erase();
      unused.push_back(kernel);
    });
    while (!unused.empty())
      symbols.erase(unused.pop_back_val());
  }

  SmallVector<KernelOp> unused;
};

} // namespace
} // namespace mlir::tw
