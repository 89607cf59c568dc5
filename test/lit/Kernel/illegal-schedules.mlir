// RUN: tilewright-opt %s --split-input-file --tw-lower-kernels --verify-diagnostics

// expected-error @+1 {{expected a schedule}}
tw.kernel @k constants [] {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected 1 tile and 1 block sizes, found 2 and 1}}
tw.kernel @k constants [] schedule #tw.schedule<vector_loop = 0, vector_width = 4, tile = [4, 1], block = [1], order = [0, 1], task_order = [0]> {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a tile of at most 4 for loop 0, found 8}}
tw.kernel @k constants [] schedule #tw.schedule<vector_loop = 0, vector_width = 4, tile = [8], block = [1], order = [0], task_order = [0]> {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a constant operand to pack along the vector loop}}
tw.kernel @k constants [] schedule #tw.schedule<vector_loop = 0, vector_width = 4, tile = [4], block = [1], order = [0], task_order = [0], pack = true> {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a 3x3 convolution of stride one}}
tw.kernel @k constants [] schedule #tw.schedule<vector_loop = 0, vector_width = 4, tile = [4], block = [1], order = [0], task_order = [0], winograd = 2> {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}
