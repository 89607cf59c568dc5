// RUN: tilewright-opt %s --tw-fold-scales --tw-fold-constants | FileCheck %s

#left = affine_map<(m, n, k) -> (m, k)>
#right = affine_map<(m, n, k) -> (k, n)>
#sum = affine_map<(m, n, k) -> (m, n)>
#same = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>

// The scale moves into the weights, which become 2, 20, 6 and 40.
// CHECK-LABEL: @scale
// CHECK: %[[W:.*]] = arith.constant dense_resource<[[BLOB:.*]]> : tensor<2x2xf32>
// CHECK: %[[Y:.*]] = linalg.generic {{.*}}"reduction"{{.*}} ins(%arg0, %[[W]] :
// CHECK-NOT: linalg.generic
// CHECK: return %[[Y]]
// CHECK: [[BLOB]]: "0x{{[0-9A-F]+}}000000400000A0410000C04000002042"
func.func @scale(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %s = arith.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %zero = arith.constant dense<0.0> : tensor<3x2xf32>
  %y = linalg.generic {indexing_maps = [#left, #right, #sum], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<3x2xf32>, tensor<2x2xf32>) outs(%zero : tensor<3x2xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %c, %p : f32
    linalg.yield %r : f32
  } -> tensor<3x2xf32>
  %e = tensor.empty() : tensor<3x2xf32>
  %z = linalg.generic {indexing_maps = [#same, #column, #same], iterator_types = ["parallel", "parallel"]}
      ins(%y, %s : tensor<3x2xf32>, tensor<2xf32>) outs(%e : tensor<3x2xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %r = arith.mulf %a, %b : f32
    linalg.yield %r : f32
  } -> tensor<3x2xf32>
  return %z : tensor<3x2xf32>
}
