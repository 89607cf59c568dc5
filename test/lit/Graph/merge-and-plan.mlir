// RUN: tilewright-opt %s --tw-merge-kernels --tw-plan-memory | FileCheck %s

// Both kernels copy 32 floats, whatever shape they call them.
// CHECK: tw.kernel @[[COPY:map_[0-9a-f]+]]
// CHECK-NOT: tw.kernel
tw.kernel @flat constants [] {
^bb0(%x: tensor<32xf32>):
  tw.yield %x : tensor<32xf32>
}
tw.kernel @folded constants [] {
^bb0(%x: tensor<32xf32>):
  %y = tensor.expand_shape %x [[0, 1]] output_shape [4, 8] : tensor<32xf32> into tensor<4x8xf32>
  tw.yield %y : tensor<4x8xf32>
}

// A chain needs room for only two tensors.
// CHECK: func.func @main(%arg0: tensor<32xf32> {tw.offset = 0 : i64}){{.*}}tw.arena_bytes = 256
// CHECK-NEXT: tw.launch @[[COPY]]({{.*}}) at 128
// CHECK-NEXT: tw.launch @[[COPY]]({{.*}}) at 0
// CHECK-NEXT: tw.launch @[[COPY]]({{.*}}) at 128
func.func @main(%x: tensor<32xf32>) -> tensor<4x8xf32> {
  %a = tw.launch @flat(%x) : (tensor<32xf32>) -> tensor<32xf32>
  %b = tw.launch @flat(%a) : (tensor<32xf32>) -> tensor<32xf32>
  %c = tw.launch @folded(%b) : (tensor<32xf32>) -> tensor<4x8xf32>
  return %c : tensor<4x8xf32>
}
