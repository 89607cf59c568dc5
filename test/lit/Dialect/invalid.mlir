// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected a vector width of 1, 2, 4, 8 or 16, found 3}}
#s = #tw.schedule<vector_loop = 0, vector_width = 3, tile = [1], block = [1], order = [0], task_order = [0]>

// -----
// expected-error @+1 {{expected positive tile, block and group sizes}}
#s = #tw.schedule<vector_loop = 0, vector_width = 4, tile = [0], block = [1], order = [0], task_order = [0]>

// -----
// expected-error @+1 {{expected at most 1 block sizes, found 2}}
#s = #tw.schedule<vector_loop = 0, vector_width = 4, tile = [1], block = [1, 1], order = [0], task_order = [0, 1]>

// -----
// expected-error @+1 {{expected the vector loop to be -1 or one of the 1 parallel loops, found 1}}
#s = #tw.schedule<vector_loop = 1, vector_width = 4, tile = [1, 1], block = [1], order = [0, 1], task_order = [0]>

// -----
// expected-error @+1 {{expected the order to name each of the 2 loops once}}
#s = #tw.schedule<vector_loop = 0, vector_width = 4, tile = [1, 1], block = [1], order = [0, 0], task_order = [0]>

// -----
// expected-error @+1 {{expected the task order to name each of the 1 parallel loops once}}
#s = #tw.schedule<vector_loop = 0, vector_width = 4, tile = [1], block = [1], order = [0], task_order = []>

// -----
// expected-error @+1 {{expected a Winograd patch of 2 or 4, found 3}}
#s = #tw.schedule<vector_loop = 0, vector_width = 4, tile = [1], block = [1], order = [0], task_order = [0], winograd = 3>

// -----
// expected-error @+1 {{expected 2 strides, found 1}}
#p = #tw.packing<origin = 0, extents = [2, 2], strides = [1]>

// -----
// expected-error @+1 {{expected constants among the 1 inputs, found 1}}
tw.kernel @k constants [1] {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected inputs of static shape, found 'f32'}}
tw.kernel @k constants [] {
^bb0(%x: tensor<4xf32>, %y: f32):
  tw.yield %x : tensor<4xf32>
}

// -----
func.func @main() {
  // expected-error @+1 {{expected a tw.kernel named @missing}}
  %y = tw.launch @missing() : () -> tensor<4xf32>
  return
}

// -----
tw.kernel @k constants [] {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}
func.func @main(%x: tensor<2x2xf32>, %z: tensor<5xf32>) {
  %same_size = tw.launch @k(%x) : (tensor<2x2xf32>) -> tensor<4xf32>
  // expected-error @+1 {{expected the kernel's type '(tensor<4xf32>) -> tensor<4xf32>', found '(tensor<5xf32>) -> tensor<4xf32>'}}
  %y = tw.launch @k(%z) : (tensor<5xf32>) -> tensor<4xf32>
  return
}
