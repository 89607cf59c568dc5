// RUN: tilewright-opt %s --tw-form-kernels | FileCheck %s --check-prefix=FUSED
// RUN: tilewright-opt %s --tw-form-kernels --tw-choose-layouts | FileCheck %s --check-prefix=LAID

#weights = affine_map<(f, p, c) -> (f, c)>
#pixels = affine_map<(f, p, c) -> (c, p)>
#sum = affine_map<(f, p, c) -> (f, p)>
#same = affine_map<(f, p) -> (f, p)>

// The activation joins the first product, as the second would repeat it.
// FUSED: tw.kernel @kernel_0 constants [0]
// FUSED:   "reduction"
// FUSED:   math.tanh
// FUSED: tw.kernel @kernel_1 constants [0]
// FUSED-NOT: math.tanh
// FUSED: func.func @main
// FUSED-NOT: linalg
// FUSED: %[[HIDDEN:.*]] = tw.launch @kernel_0(%{{.*}}, %arg0)
// FUSED: tw.launch @kernel_1(%{{.*}}, %[[HIDDEN]])

// Features go innermost between the kernels, but not in the model's output.
// LAID: tw.launch @kernel_0{{.*}} -> tensor<7x2xf32>
// LAID: tw.launch @kernel_1{{.*}} -> tensor<2x7xf32>
func.func @main(%x: tensor<2x7xf32>) -> tensor<2x7xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<2x7xf32>
  %y = linalg.generic {indexing_maps = [#weights, #pixels, #sum], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%w, %x : tensor<2x2xf32>, tensor<2x7xf32>) outs(%zero : tensor<2x7xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %c, %p : f32
    linalg.yield %r : f32
  } -> tensor<2x7xf32>
  %e = tensor.empty() : tensor<2x7xf32>
  %t = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%y : tensor<2x7xf32>) outs(%e : tensor<2x7xf32>) {
  ^bb0(%a: f32, %c: f32):
    %r = math.tanh %a : f32
    linalg.yield %r : f32
  } -> tensor<2x7xf32>
  %z = linalg.generic {indexing_maps = [#weights, #pixels, #sum], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%w, %t : tensor<2x2xf32>, tensor<2x7xf32>) outs(%zero : tensor<2x7xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %c, %p : f32
    linalg.yield %r : f32
  } -> tensor<2x7xf32>
  return %z : tensor<2x7xf32>
}
