func.func @main(%x: tensor<8xf32>, %h: tensor<8xf16>, %a: tensor<8xi8>, %b: tensor<8xi8>)
    -> (tensor<8xi8>, tensor<8xi8>, tensor<8xi8>, tensor<8xi1>, tensor<8xf32>, tensor<8xi16>,
        tensor<8xf16>, tensor<8xf32>) {
  %floor = arith.floordivsi %a, %b : tensor<8xi8>
  %ceil = arith.ceildivsi %a, %b : tensor<8xi8>
  %abs = math.absi %a : tensor<8xi8>
  %finite = math.isfinite %x : tensor<8xf32>
  %narrow = arith.truncf %x : tensor<8xf32> to tensor<8xf16>
  %rounded = arith.extf %narrow : tensor<8xf16> to tensor<8xf32>
  %bits = arith.bitcast %h : tensor<8xf16> to tensor<8xi16>
  %odd = arith.constant dense<[false, true, false, true, false, true, false, true]> : tensor<8xi1>
  %three = arith.constant dense<3.0> : tensor<8xf16>
  %triple = arith.mulf %h, %three : tensor<8xf16>
  %mixed = arith.select %odd, %triple, %h : tensor<8xi1>, tensor<8xf16>
  %wide = arith.extf %h : tensor<8xf16> to tensor<8xf32>
  %power = math.fpowi %wide, %b : tensor<8xf32>, tensor<8xi8>
  return %floor, %ceil, %abs, %finite, %rounded, %bits, %mixed, %power
      : tensor<8xi8>, tensor<8xi8>, tensor<8xi8>, tensor<8xi1>, tensor<8xf32>, tensor<8xi16>,
        tensor<8xf16>, tensor<8xf32>
}
