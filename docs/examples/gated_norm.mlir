// An operator of one's own: root-mean-square normalisation with a SiLU gate.
//
//   y = x / sqrt(mean(x * x) + 1e-6) * gate / (1 + exp(-gate))
//
// The mean is over each row. Give the number of rows when compiling:
//
//   tilewright compile gated_norm.mlir --shape x=8x256 --shape gate=8x256 -o gated_norm.twp

#all = affine_map<(row, column) -> (row, column)>
#row = affine_map<(row, column) -> (row)>

func.func @gated_norm(%x: tensor<?x256xf32> {tw.name = "x"},
                      %gate: tensor<?x256xf32> {tw.name = "gate"})
    -> (tensor<?x256xf32> {tw.name = "y"}) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %columns = arith.constant 256.0 : f32
  %epsilon = arith.constant 1.0e-6 : f32

  %rows = tensor.dim %x, %c0 : tensor<?x256xf32>
  %zeros = tensor.splat %zero[%rows] : tensor<?xf32>
  %squares = linalg.reduce ins(%x : tensor<?x256xf32>) outs(%zeros : tensor<?xf32>)
      dimensions = [1] (%value: f32, %sum: f32) {
    %square = arith.mulf %value, %value : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  }

  %y = linalg.generic {indexing_maps = [#all, #all, #row, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %gate, %squares : tensor<?x256xf32>, tensor<?x256xf32>, tensor<?xf32>)
      outs(%x : tensor<?x256xf32>) {
  ^bb0(%value: f32, %g: f32, %sum: f32, %unused: f32):
    %mean = arith.divf %sum, %columns : f32
    %padded = arith.addf %mean, %epsilon : f32
    %scale = math.rsqrt %padded : f32
    %normal = arith.mulf %value, %scale : f32
    %negated = arith.negf %g : f32
    %exp = math.exp %negated : f32
    %divisor = arith.addf %one, %exp : f32
    %silu = arith.divf %g, %divisor : f32
    %result = arith.mulf %normal, %silu : f32
    linalg.yield %result : f32
  } -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}
