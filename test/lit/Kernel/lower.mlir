// RUN: tilewright-opt %s --tw-choose-schedules=profile=generic-gpu --tw-lower-kernels --tw-verify-kernels | FileCheck %s

#left = affine_map<(m, n, k) -> (m, k)>
#right = affine_map<(m, n, k) -> (k, n)>
#sum = affine_map<(m, n, k) -> (m, n)>

// The kernel's own schedule is kept: 3 x 2 tiles of two rows and one vector.
// CHECK-LABEL: gpu.func @product
// CHECK-SAME: tw.packing = #tw.packing<origin = 0, extents = [2, 5, 4], strides = [4, 8, 1]>
// CHECK-SAME: known_block_size = array<i32: 1, 1, 1>, known_grid_size = array<i32: 6, 1, 1>
// CHECK: scf.for {{.*}} -> (vector<4xf32>, vector<4xf32>)
// CHECK: vector.load {{.*}} {alignment = 16 : i64}
// CHECK-NOT: vector.load
// CHECK-COUNT-2: math.fma
// CHECK-COUNT-2: vector.store
tw.kernel @product constants [1]
    schedule "direct<vector_loop = 1, vector_width = 4, tile = [2, 4, 1], block = [1, 1], order = [0, 1, 2], task_order = [0, 1], pack = true>" {
^bb0(%x: tensor<6x5xf32>, %w: tensor<5x8xf32>):
  %zero = arith.constant dense<0.0> : tensor<6x8xf32>
  %y = linalg.generic {indexing_maps = [#left, #right, #sum], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<6x5xf32>, tensor<5x8xf32>) outs(%zero : tensor<6x8xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %c, %p : f32
    linalg.yield %r : f32
  } -> tensor<6x8xf32>
  tw.yield %y : tensor<6x8xf32>
}

// A GPU's default has groups of 64, the last of which is partly idle.
// CHECK-LABEL: gpu.func @copy
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>
// CHECK: scf.if
// CHECK: tw.kernel @copy constants [] schedule {{.*}}group = 64
tw.kernel @copy constants [] {
^bb0(%x: tensor<1000xf32>):
  tw.yield %x : tensor<1000xf32>
}
