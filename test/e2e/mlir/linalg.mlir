#all = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (0, j)>

func.func private @product(%a: tensor<?x?xf32>, %b: tensor<6x3xf32>, %c: tensor<4x3xf32>)
    -> tensor<4x3xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<6x3xf32>)
                     outs(%c : tensor<4x3xf32>) -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}

func.func @layers(%x: tensor<4x6xf32>, %w: tensor<6x3xf32>, %c: tensor<4x3xf32>,
                  %image: tensor<1x2x7x7xf32>, %scale: f32)
    -> (tensor<4x3xf32>, tensor<6x4xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<1x6xf32>,
        tensor<1x1x2x2xf32>, tensor<4x6xf32>, tensor<4x6xf32>) {
  %open = tensor.cast %x : tensor<4x6xf32> to tensor<?x?xf32>
  %product = call @product(%open, %w, %c)
      : (tensor<?x?xf32>, tensor<6x3xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>

  %t = tensor.empty() : tensor<6x4xf32>
  %two:2 = linalg.generic {indexing_maps = [#all, #swapped, #all],
                           iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x6xf32>) outs(%t, %x : tensor<6x4xf32>, tensor<4x6xf32>) {
  ^bb0(%v: f32, %unused: f32, %old: f32):
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(j) -> ((j - 3) floordiv 2 + (j - 4) mod 3)>(%j)
    %n = arith.index_cast %k : index to i32
    %f = arith.sitofp %n : i32 to f32
    %0 = math.fma %v, %scale, %f : f32
    %1 = arith.mulf %old, %v fastmath<fast> : f32
    linalg.yield %0, %1 : f32, f32
  } -> (tensor<6x4xf32>, tensor<4x6xf32>)

  %half = arith.constant dense<0.5> : tensor<4xf32>
  %ramp = arith.constant dense<[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]> : tensor<1x6xf32>
  %largest = linalg.reduce { arith.maxnumf } ins(%x : tensor<4x6xf32>)
      outs(%half : tensor<4xf32>) dimensions = [1]
  %sums = linalg.generic {indexing_maps = [#all, #column],
                          iterator_types = ["reduction", "parallel"]}
      ins(%x : tensor<4x6xf32>) outs(%ramp : tensor<1x6xf32>) {
  ^bb0(%v: f32, %sum: f32):
    %0 = arith.addf %v, %sum : f32
    linalg.yield %0 : f32
  } -> tensor<1x6xf32>

  %zero = arith.constant 0.0 : f32
  %filter = arith.constant dense_resource<filter> : tensor<1x2x1x2xf32>
  %e = tensor.empty() : tensor<1x1x7x5xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e : tensor<1x1x7x5xf32>) -> tensor<1x1x7x5xf32>
  %conv = linalg.conv_2d_nchw_fchw {dilations = dense<2> : tensor<2xi64>}
      ins(%image, %filter : tensor<1x2x7x7xf32>, tensor<1x2x1x2xf32>)
      outs(%zeros : tensor<1x1x7x5xf32>) -> tensor<1x1x7x5xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<1x1x2x2xf32>
  %pool = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>}
      ins(%conv, %window : tensor<1x1x7x5xf32>, tensor<3x3xf32>)
      outs(%lowest : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>

  %softmax = linalg.softmax dimension(1) ins(%x : tensor<4x6xf32>)
      outs(%x : tensor<4x6xf32>) -> tensor<4x6xf32>
  %spread = linalg.broadcast ins(%largest : tensor<4xf32>) outs(%x : tensor<4x6xf32>)
      dimensions = [1]
  %mapped = linalg.map { arith.subf } ins(%x, %spread : tensor<4x6xf32>, tensor<4x6xf32>)
      outs(%x : tensor<4x6xf32>)
  return %product, %two#0, %two#1, %largest, %sums, %pool, %softmax, %mapped
      : tensor<4x3xf32>, tensor<6x4xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<1x6xf32>,
        tensor<1x1x2x2xf32>, tensor<4x6xf32>, tensor<4x6xf32>
}

// 1, 2, -1 and 0.5.
{-# dialect_resources: {builtin: {filter: "0x040000000000803F00000040000080BF0000003F"}} #-}
