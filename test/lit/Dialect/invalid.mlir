// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected 2 strides, found 1}}
#p = #tw.packing<origin = 0, extents = [2, 2], strides = [1]>

// -----
// expected-error @+1 {{expected constants among the 1 inputs, found 1}}
tw.kernel @k constants [1] {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected tensors of known extents, found 'f32'}}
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
