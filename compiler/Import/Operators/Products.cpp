// Matrix products.

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

/// An integer tensor is scaled as floats.
Tensor scaled(const Tensor &x, double factor) {
  if (factor == 1)
    return x;
  if (isFloat(x.type()))
    return x * factor;
  return convert(convert(x, ElementType::F64) * factor, x.type());
}

Tensor importGemm(const Node &node) {
  auto matrix = [&](size_t position, StringRef transposed) {
    Tensor x = node.input(position);
    require(x.rank() == 2, "expected a matrix, found {}", spell(x.shape()));
    return node.flag(transposed) ? transpose(x, {1, 0}) : x;
  };
  Tensor a = matrix(0, "transA");
  Tensor y = scaled(matmul(a, matrix(1, "transB")), node.real("alpha", 1));
  Tensor c = node.optionalInput(2);
  double beta = node.real("beta", 1);
  return c && beta != 0 ? y + scaled(c, beta) : y;
}

Tensor importMatMul(const Node &node) {
  return matmul(node.input(0), node.input(1));
}

} // namespace

OperatorTable productOperators() {
  return {{"Gemm", importGemm}, {"MatMul", importMatMul}};
}

} // namespace mlir::tw
