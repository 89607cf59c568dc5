// RUN: tilewright-opt %s --split-input-file --tw-form-kernels --tw-join-in-place --tw-plan-memory | FileCheck %s

// The second part starts 80 floats into each row of 96: 256 bytes, and 16 more.
// CHECK: tw.kernel @kernel_0 constants [] in_place
// CHECK: tensor.insert_slice {{.*}}[0, 0] [2, 80] [1, 1] : tensor<2x80xf32> into tensor<2x96xf32>
// CHECK: tw.kernel @kernel_1 constants [] in_place
// CHECK: tensor.insert_slice {{.*}}[0, 16] [2, 16] [1, 1] : tensor<2x16xf32> into tensor<2x96xf32>
// CHECK-NOT: tw.kernel
// CHECK: func.func @joined
// CHECK: %[[A:.*]] = tw.launch @kernel_0({{.*}}) in_place at [[PLACE:[0-9]+]] {tw.inset = 0 : i64}
// CHECK: %[[B:.*]] = tw.launch @kernel_1({{.*}}) in_place at [[PLACE]] {tw.inset = 256 : i64}
// CHECK: tw.join %[[A]], %[[B]]
#same = affine_map<(i, j) -> (i, j)>
func.func @joined(%x: tensor<2x80xf32>, %y: tensor<2x16xf32>) -> tensor<2x96xf32> {
  %e = tensor.empty() : tensor<2x80xf32>
  %a = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<2x80xf32>) outs(%e : tensor<2x80xf32>) attrs = {tw.stored} {
  ^bb0(%v: f32, %o: f32):
    %r = arith.negf %v : f32
    linalg.yield %r : f32
  } -> tensor<2x80xf32>
  %f = tensor.empty() : tensor<2x16xf32>
  %b = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%y : tensor<2x16xf32>) outs(%f : tensor<2x16xf32>) attrs = {tw.stored} {
  ^bb0(%v: f32, %o: f32):
    %r = arith.negf %v : f32
    linalg.yield %r : f32
  } -> tensor<2x16xf32>
  %c = tensor.concat dim(1) %a, %b : (tensor<2x80xf32>, tensor<2x16xf32>) -> tensor<2x96xf32>
  return %c : tensor<2x96xf32>
}

// -----
// The model's input is copied, and both scatters update that copy.
// CHECK: func.func @scattered(%[[X:[a-z0-9]+]]:
// CHECK: %[[COPY:.*]] = tw.launch @kernel_2(%[[X]]) at [[PLACE:[0-9]+]]
// CHECK: %[[ONCE:.*]] = tw.launch @kernel_0({{.*}}, %[[COPY]]) in_place at [[PLACE]]
// CHECK: tw.launch @kernel_1({{.*}}, %[[ONCE]]) in_place at [[PLACE]]
func.func @scattered(%x: tensor<50x4xf32>, %u: tensor<1x9x4xf32>, %t: tensor<1x9x4xi32>) -> tensor<50x4xf32> {
  %y = tw.scatter %u at %t into %x : tensor<1x9x4xf32>, tensor<1x9x4xi32>, tensor<50x4xf32> {
  ^bb0(%old: f32, %new: f32):
    tw.yield %new : f32
  }
  %z = tw.scatter %u at %t into %y : tensor<1x9x4xf32>, tensor<1x9x4xi32>, tensor<50x4xf32> {
  ^bb0(%old: f32, %new: f32):
    %sum = arith.addf %old, %new : f32
    tw.yield %sum : f32
  }
  return %z : tensor<50x4xf32>
}
