// Kernel keys are pinned: a change to one orphans users' tuning records.

#include "compiler/Formula/Key.h"
#include "compiler/Package/KernelSource.h"
#include "test/unit/Catch.h"
#include "test/unit/compiler/ModelSketch.h"

using namespace tilewright;
using namespace tilewright::test;
using namespace mlir::tw;

namespace {

format::KernelT convolution(Workspace &workspace, ModelSketch model,
                            float firstWeight = 1, int64_t stride = 1) {
  std::string x = model.input({1, 4, 8, 8});
  model.node("Relu",
             {model.node("Conv", {x, model.weight({6, 4, 3, 3}, firstWeight)},
                         {{"pads", Integers{1, 1, 1, 1}},
                          {"strides", Integers{stride, stride}}})});
  return *model.compile(workspace).kernels.at(0);
}

} // namespace

TEST_CASE("a convolution's canonical text and key are as released") {
  Workspace workspace;
  format::KernelT kernel = convolution(workspace, ModelSketch());
  CHECK(canonicalText(KernelSource(workspace, kernel).formula()) ==
        R"(parallel 6,8,8
reduction 4,3,3
input 256 f32
constant 216 f32
t0: f32 = 0x0
t1: f32 = in0[-9+8*i1+1*i2+64*i3+8*i4+1*i5]
t2: f32 = in1[0+36*i0+9*i3+3*i4+1*i5]
t3: f32 = mulf t1 t2
t4: f32 = reduce addf over 3,4,5 t0 t3 if 0<=-1+1*i1+1*i4<8 if 0<=-1+1*i2+1*i5<8
t5: f32 = 0x0
t6: bool = cmpf.olt t4 t5
t7: f32 = 0x0
t8: f32 = select t6 t7 t4
)");
  CHECK(kernel.key ==
        "e0c36b0a094fa926204784570c81777f00ddc9b8d4e0c9d4cf74404e3fd434f1");
}

TEST_CASE("a key ignores names and weights, but not what is computed") {
  Workspace workspace;
  std::string key = convolution(workspace, ModelSketch()).key;
  CHECK(convolution(workspace, ModelSketch("other"), 5).key == key);
  CHECK(convolution(workspace, ModelSketch(), 1, 2).key != key);
}
