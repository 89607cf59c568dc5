func.func @main(%image: tensor<?x6x6x3xf32>, %w: tensor<4x3x3x3xf32>, %bytes: tensor<5xui8>)
    -> (tensor<?x3x3x4xf32>, tensor<?x1x36xf32>, tensor<?x1xi32>, tensor<5xi8>) {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %bias = "tosa.const"() {values = dense<[1.0, -1.0, 0.5, 0.0]> : tensor<4xf32>}
      : () -> tensor<4xf32>
  %conv = tosa.conv2d %image, %w, %bias, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>,
       dilation = array<i64: 1, 1>}
      : (tensor<?x6x6x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<?x6x6x4xf32>
  %relu = tosa.clamp %conv {min_val = 0.0 : f32, max_val = 6.0 : f32}
      : (tensor<?x6x6x4xf32>) -> tensor<?x6x6x4xf32>
  %pool = tosa.avg_pool2d %relu, %zero, %zero
      {acc_type = f32, kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>,
       pad = array<i64: 0, 0, 0, 0>}
      : (tensor<?x6x6x4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x3x3x4xf32>
  %shape = tosa.const_shape {values = dense<[-1, 1, 36]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %flat = tosa.reshape %pool, %shape : (tensor<?x3x3x4xf32>, !tosa.shape<3>) -> tensor<?x1x36xf32>
  %most = tosa.reduce_max %flat {axis = 2 : i32} : (tensor<?x1x36xf32>) -> tensor<?x1x1xf32>
  %shifted = tosa.sub %flat, %most : (tensor<?x1x36xf32>, tensor<?x1x1xf32>) -> tensor<?x1x36xf32>
  %best = tosa.argmax %flat {axis = 2 : i32} : (tensor<?x1x36xf32>) -> tensor<?x1xi32>

  // Halves the bytes about 128, rounding up.
  %multiplier = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<31> : tensor<1xi8>} : () -> tensor<1xi8>
  %middle = "tosa.const"() {values = dense<128> : tensor<1xui8>} : () -> tensor<1xui8>
  %none = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %halved = tosa.rescale %bytes, %multiplier, %shift, %middle, %none
      {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = true,
       output_unsigned = false}
      : (tensor<5xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xui8>, tensor<1xi8>) -> tensor<5xi8>
  return %pool, %shifted, %best, %halved
      : tensor<?x3x3x4xf32>, tensor<?x1x36xf32>, tensor<?x1xi32>, tensor<5xi8>
}
