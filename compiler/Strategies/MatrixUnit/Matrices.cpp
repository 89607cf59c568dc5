// Each is one operation of the gpu dialect.

#include "compiler/Strategies/MatrixUnit/Matrices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

const Term *halfUnder(const Term *term) {
  return isa_and_present<arith::ExtFOp>(term->op) && term->type.isF32() &&
                 term->operands[0]->type.isF16()
             ? term->operands[0]
             : nullptr;
}

Matrices::Matrices(CodeBuilder &code, const GroupTile &schedule,
                   ArrayRef<int64_t> unit)
    : rows(unit[0]), columns(unit[1]), steps(unit[2]),
      subgroup(code.bind(gpu::SubgroupIdOp::create(code.builder, IntegerAttr()),
                         schedule.plan().members())),
      code(code) {
  code.argument(0).getParentBlock()->getParentOp()->setAttr(
      subgroupSizeAttrName, code.builder.getI64IntegerAttr(
                                schedule.group / schedule.plan().members()));
}

Value Matrices::load(Side side, Value buffer, const Index &position,
                     int64_t stride, bool isTransposed) const {
  ImplicitLocOpBuilder &b = code.builder;
  auto type =
      side == Side::Left
          ? gpu::MMAMatrixType::get({rows, steps}, b.getF16Type(), "AOp")
          : gpu::MMAMatrixType::get({steps, columns}, b.getF16Type(), "BOp");
  return gpu::SubgroupMmaLoadMatrixOp::create(
      b, type, buffer, code.emit(position), b.getIndexAttr(stride),
      isTransposed ? b.getUnitAttr() : UnitAttr());
}

Value Matrices::load(Side side, const LocalTile &tile, bool ownRunsDown,
                     const Index &own, const Index &step,
                     const Index &copy) const {
  return load(side, tile.buffer, tile.position(own, step, copy),
              tile.lineStride(), tile.hasStepsInLine() != ownRunsDown);
}

Values Matrices::zeros(int64_t count) const {
  ImplicitLocOpBuilder &b = code.builder;
  return Values(
      count,
      gpu::SubgroupMmaConstantMatrixOp::create(
          b, gpu::MMAMatrixType::get({rows, columns}, b.getF32Type(), "COp"),
          code.constant(b.getF32FloatAttr(0))));
}

void Matrices::addProducts(Values &sums, function_ref<Value(int64_t)> left,
                           ArrayRef<Value> rights) const {
  Value *sum = sums.begin();
  for (int64_t row : llvm::seq(std::ssize(sums) / std::ssize(rights))) {
    Value matrix = left(row);
    for (Value right : rights) {
      *sum = gpu::SubgroupMmaComputeOp::create(code.builder, sum->getType(),
                                               matrix, right, *sum, UnitAttr(),
                                               UnitAttr());
      ++sum;
    }
  }
}

void Matrices::store(Value sums, Value buffer, const Index &position,
                     int64_t stride) const {
  gpu::SubgroupMmaStoreMatrixOp::create(
      code.builder, sums, buffer, code.emit(position),
      code.builder.getIndexAttr(stride), UnitAttr());
}

} // namespace mlir::tw
