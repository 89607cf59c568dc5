func.func @main(%x: tensor<4x6xf32>, %at: tensor<3xi32>, %none: tensor<0x6xf32>)
    -> (tensor<4x6xf32>, tensor<5x9xf32>, tensor<6xi32>, tensor<3xf32>, tensor<2x?xf32>,
        tensor<0x6xf32>, f32, tensor<2xindex>, tensor<4x6xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %row = tensor.extract_slice %x[3, 0] [1, 3] [1, 2] : tensor<4x6xf32> to tensor<3xf32>
  %strided = tensor.insert_slice %row into %x[1, 1] [1, 3] [1, 2]
      : tensor<3xf32> into tensor<4x6xf32>
  %corner = tensor.extract %x[%c2, %c1] : tensor<4x6xf32>
  %inserted = tensor.insert %corner into %strided[%c0, %c0] : tensor<4x6xf32>

  %padded = tensor.pad %x low[1, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %corner : f32
  } : tensor<4x6xf32> to tensor<5x9xf32>
  %minus = arith.constant -7 : i32
  %longer = tensor.pad %at low[2] high[1] {
  ^bb0(%i: index):
    tensor.yield %minus : i32
  } : tensor<3xi32> to tensor<6xi32>

  %gathered = tensor.generate {
  ^bb0(%i: index):
    %n = tensor.extract %at[%i] : tensor<3xi32>
    %j = arith.index_cast %n : i32 to index
    %v = tensor.extract %inserted[%i, %j] : tensor<4x6xf32>
    tensor.yield %v : f32
  } : tensor<3xf32>

  %joined = tensor.concat dim(0) %x, %none, %inserted
      : (tensor<4x6xf32>, tensor<0x6xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
  %flat = tensor.collapse_shape %joined [[0, 1]] : tensor<8x6xf32> into tensor<48xf32>
  %size = tensor.dim %flat, %c0 : tensor<48xf32>
  %half = arith.ceildivui %size, %c2 : index
  %shape = tensor.from_elements %c2, %half : tensor<2xindex>
  %reshaped = tensor.reshape %flat(%shape) : (tensor<48xf32>, tensor<2xindex>) -> tensor<2x?xf32>
  %nothing = math.exp %none : tensor<0x6xf32>
  return %inserted, %padded, %longer, %gathered, %reshaped, %nothing, %corner, %shape, %x
      : tensor<4x6xf32>, tensor<5x9xf32>, tensor<6xi32>, tensor<3xf32>, tensor<2x?xf32>,
        tensor<0x6xf32>, f32, tensor<2xindex>, tensor<4x6xf32>
}
