// A convolution's result follows from its weight, strides and four pads
func.func @main(%port: tensor<2x7x9xf32>) -> tensor<4x4x8xf32> {
  %x = ncnn.Input(%port) : tensor<2x7x9xf32>
  %y = ncnn.Convolution(%x) {weight = #pycomp.data<tensor<4x2x3x3xf32>, 1.0>, strides = [2, 1], pads_begin = [1, 0], pads_end = [1, 1]} : tensor<4x4x8xf32>
  func.return %y : tensor<4x4x8xf32>
}

// -----

// A convolution needs as many channels as its weight has
// ERROR: the channels of the input and the weight must be equal
func.func @main(%x: tensor<3x7x7xf32>) -> tensor<4x7x7xf32> {
  %y = ncnn.Convolution(%x) {weight = #pycomp.data<tensor<4x2x1x1xf32>, 1.0>} : tensor<4x7x7xf32>
  func.return %y : tensor<4x7x7xf32>
}

// -----

// A bias of the wrong length would shift every later weight
// ERROR: the bias must have 4 elements
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x4xf32> {
  %y = ncnn.Gemm(%x) {weight = #pycomp.data<tensor<3x4xf32>, 1.0>, bias = #pycomp.data<tensor<3xf32>, 0.0>} : tensor<2x4xf32>
  func.return %y : tensor<2x4xf32>
}

// -----

// Operands of unequal rank would align by their first axes
// ERROR: needs a float32 blob of rank 2
func.func @main(%a: tensor<3x3xf32>, %b: tensor<3xf32>) -> tensor<3x3xf32> {
  %y = ncnn.BinaryOp(%a, %b) {kind = "add"} : tensor<3x3xf32>
  func.return %y : tensor<3x3xf32>
}

// -----

// A reshape keeps the number of elements
// ERROR: cannot make [10] of [2, 3]
func.func @main(%x: tensor<2x3xf32>) -> tensor<10xf32> {
  %y = ncnn.Reshape(%x) {sizes = [10]} : tensor<10xf32>
  func.return %y : tensor<10xf32>
}

// -----

// Embed would read the bits of floats as indices
// ERROR: needs an int32 vector
func.func @main(%ids: tensor<5xf32>) -> tensor<5x2xf32> {
  %y = ncnn.Embed(%ids) {weight = #pycomp.data<tensor<9x2xf32>, 1.0>} : tensor<5x2xf32>
  func.return %y : tensor<5x2xf32>
}

// -----

// SDPA does not broadcast a mask over the queries
// ERROR: the mask's and the scores' sizes must be equal
func.func @main(%x: tensor<2x5x4xf32>, %mask: tensor<1x5xf32>) -> tensor<2x5x4xf32> {
  %y = ncnn.SDPA(%x, %x, %x, %mask) : tensor<2x5x4xf32>
  func.return %y : tensor<2x5x4xf32>
}
