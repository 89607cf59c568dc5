// Runs single passes on MLIR text, for tests and for debugging.

#include "compiler/Passes.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::tw::registerDialects(registry);
  mlir::tw::registerPasses();
  mlir::PassPipelineRegistration<> graph(
      "tw-graph", "All the graph passes, in order",
      [](mlir::OpPassManager &passes) {
        mlir::tw::buildGraphPipeline(passes, std::nullopt,
                                     /*joinsInPlace=*/true);
      });
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Tilewright's pass runner\n", registry));
}
