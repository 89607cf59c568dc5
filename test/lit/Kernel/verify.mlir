// RUN: tilewright-opt %s --split-input-file --tw-verify-kernels --verify-diagnostics

gpu.module @m {
  gpu.func @k(%x: memref<8xf32>) kernel
      attributes {known_block_size = array<i32: 1, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %i = gpu.global_id x
    // expected-error @+1 {{expected a stated alignment}}
    %v = vector.load %x[%i] : memref<8xf32>, vector<4xf32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: memref<8xf32>) kernel
      attributes {known_block_size = array<i32: 1, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %i = gpu.global_id x
    // expected-error @+1 {{expected a scalar or a vector of 2, 4, 8 or 16, found 'vector<3xf32>'}}
    %v = vector.load %x[%i] {alignment = 4} : memref<8xf32>, vector<3xf32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: memref<8xf32>) kernel
      attributes {known_block_size = array<i32: 1, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %i = gpu.global_id x
    // expected-error @+1 {{is not part of the kernel IR}}
    memref.copy %x, %x : memref<8xf32> to memref<8xf32>
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{expected flat buffers of static size, found 'memref<2x4xf32>'}}
  gpu.func @k(%x: memref<2x4xf32>) kernel
      attributes {known_block_size = array<i32: 1, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    gpu.return
  }
}
