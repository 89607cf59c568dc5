// What the tuner holds a kernel's variants to.

#include "compiler/Checking/KernelExamples.h"
#include "runtime/Check/Example.h"
#include "test/unit/Catch.h"
#include "test/unit/compiler/ModelSketch.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace mlir::tw;

TEST_CASE("a long kernel's sample is that of the reference's answer") {
  ModelSketch model;
  model.node("Relu", {model.node("Conv",
                                 {model.input({1, 64, 95, 97}),
                                  model.weight({100, 64, 3, 3})},
                                 {{"pads", Integers{1, 1, 1, 1}}})});
  Workspace workspace;
  const format::PackageT package = model.compile(workspace);
  const format::KernelT &kernel = **std::ranges::max_element(
      package.kernels, {}, [](const auto &k) { return k->flops; });
  auto example =
      sampleKernel(KernelSource(workspace, kernel), kernel, Signs::Mixed);
  REQUIRE(example);
  std::vector<std::byte> answer =
      solveKernel(workspace, kernel, Signs::Mixed).operands.back();
  const format::ExpectationT &sample = *example.value().outputs.front();
  CHECK(findFault(sample, format::ElementType::F32, answer).empty());
  std::ranges::rotate(answer, answer.begin() + sizeof(float));
  CHECK(!findFault(sample, format::ElementType::F32, answer).empty());
}

TEST_CASE("rounding excuses a few elements, and a check for overflow none") {
  for (const bool rounds : {false, true}) {
    ModelSketch model;
    std::string x =
        model.node("MatMul", {model.input({40, 32}), model.weight({32, 50})});
    model.node("MatMul",
               {rounds ? model.node("Floor", {x}) : x, model.weight({50, 8})});
    Workspace workspace;
    const format::PackageT package =
        model.compile(workspace, {.storesHalves = true});
    const format::KernelT &first = *package.kernels.front();
    REQUIRE(llvm::StringRef(first.source).contains("tw.check"));
    CHECK(solveKernel(workspace, first, Signs::Mixed).outliers ==
          (rounds ? 10 : 0));
  }
}
