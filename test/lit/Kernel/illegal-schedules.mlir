// RUN: tilewright-opt %s --split-input-file --tw-lower-kernels --verify-diagnostics

// expected-error @+1 {{expected a schedule}}
tw.kernel @k constants [] {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a strategy and its knobs, found quick}}
tw.kernel @k constants [] schedule "quick" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a knob of direct, found split}}
tw.kernel @k constants [] schedule "direct<tile = [1], block = [1], order = [0], task_order = [0], split = 2>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a power of two from 1 to 16 for vector_width, found 3}}
tw.kernel @k constants [] schedule "direct<vector_width = 3, tile = [1], block = [1], order = [0], task_order = [0]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a number from 1 to 256 for tile, found 0}}
tw.kernel @k constants [] schedule "direct<tile = [0]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected 1 tile and 1 block sizes, found 2 and 1}}
tw.kernel @k constants [] schedule "direct<tile = [4, 1], block = [1], order = [0, 1], task_order = [0]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected the order to name each loop once}}
tw.kernel @k constants [] schedule "direct<tile = [1], block = [1], order = [1], task_order = [0]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a tile of at most 4 for loop 0, found 8}}
tw.kernel @k constants [] schedule "direct<tile = [8], block = [1], order = [0], task_order = [0]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected one of the 1 parallel loops for vectors, found 1}}
tw.kernel @k constants [] schedule "direct<vector_loop = 1, tile = [1], block = [1], order = [0], task_order = [0]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a constant operand to pack along the vector loop}}
tw.kernel @k constants [] schedule "direct<vector_loop = 0, tile = [1], block = [1], order = [0], task_order = [0], pack = true>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a sum of products, of a fixed length, to slice or stage}}
tw.kernel @k constants [] schedule "direct<tile = [1], block = [1], order = [0], task_order = [0], slice = 2>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a side of 2 or 4}}
tw.kernel @k constants [] schedule "winograd<>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a 3x3 convolution of stride one}}
tw.kernel @k constants [] schedule "winograd<side = 2>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a 3x3 convolution of stride one}}
tw.kernel @k constants [] schedule "group_winograd<side = 4>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a sum of products for a group}}
tw.kernel @k constants [] schedule "group_product<vector_loop = 0, group_tile = [8, 8, 8], item_tile = [8, 8, 1]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a sum of products for a group}}
tw.kernel @k constants [] schedule "matrix_unit<matrix = [8, 8, 8]>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected an attention}}
tw.kernel @k constants [] schedule "group_attention<>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected a reduction for a team to share}}
tw.kernel @k constants [] schedule "team<group = 8, team = 4>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}

// -----
// expected-error @+1 {{expected whole teams}}
tw.kernel @k constants [] schedule "team<group = 6, team = 4>" {
^bb0(%x: tensor<4xf32>):
  tw.yield %x : tensor<4xf32>
}
