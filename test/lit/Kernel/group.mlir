// RUN: tilewright-opt %s --tw-lower-kernels --tw-verify-kernels | FileCheck %s

#left = affine_map<(m, n, k) -> (m, k)>
#right = affine_map<(m, n, k) -> (k, n)>
#sum = affine_map<(m, n, k) -> (m, n)>

// Two padded copies of each factor's tile need one barrier a round. Each of the two
// parts of the sum goes to scratch, which a second launch adds up.
// CHECK-LABEL: gpu.func @product(
// CHECK-SAME: memref<512xf32> {tw.array = 3
// CHECK-SAME: known_block_size = array<i32: 16, 1, 1>, known_grid_size = array<i32: 2, 1, 1>
// CHECK-COUNT-2: memref.alloc() {{.*}} memref<320xf32, #gpu.address_space<workgroup>>
// CHECK: scf.for
// CHECK: gpu.barrier
// CHECK: scf.for
// CHECK-COUNT-4: math.fma
// CHECK-NOT: math.fma
// CHECK: gpu.barrier
// CHECK-NOT: gpu.barrier
// CHECK-LABEL: gpu.func @product_1(
// CHECK-SAME: memref<512xf32> {tw.array = 3 : i64}, %{{.*}}: memref<256xf32> {tw.array = 2
tw.kernel @product constants []
    schedule "group_product<vector_loop = 1, vector_width = 4, group = 16, split = 2, group_tile = [16, 16, 8], item_tile = [4, 4, 1], double_buffer = true>" {
^bb0(%x: tensor<16x64xf32>, %w: tensor<64x16xf32>):
  %zero = arith.constant dense<0.0> : tensor<16x16xf32>
  %y = linalg.generic {indexing_maps = [#left, #right, #sum], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<16x64xf32>, tensor<64x16xf32>) outs(%zero : tensor<16x16xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %r = arith.addf %c, %p : f32
    linalg.yield %r : f32
  } -> tensor<16x16xf32>
  tw.yield %y : tensor<16x16xf32>
}
