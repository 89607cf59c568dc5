// Joins the families' operators into one table.

#include "compiler/Import/Operators/Operators.h"

#include "compiler/Import/Import.h"

namespace mlir::tw {

const OperatorTable &operatorTable() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (auto family :
         {activationOperators, constantOperators, convolutionOperators,
          elementwiseOperators, indexingOperators, normalizationOperators,
          poolingOperators, productOperators, reductionOperators,
          resizeOperators, shapeOperators})
      all.merge(family());
    return all;
  }();
  return table;
}

std::vector<std::string> supportedOperators() {
  auto names = llvm::make_first_range(operatorTable());
  return {names.begin(), names.end()};
}

} // namespace mlir::tw
