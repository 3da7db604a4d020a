// A result of another type than the op gives
// ERROR: onnx.MatMul gives float32[2, 5], but is declared to give float32[2, 3]
func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x5xf32>) {
  %y = onnx.MatMul(%a, %b) : tensor<2x3xf32>
  func.return
}

// -----

// Shapes that do not broadcast
// ERROR: broadcast
func.func @main(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  %y = onnx.Add(%a, %b) : tensor<3xf32>
  func.return
}

// -----

// An axis beyond the rank
// ERROR: onnx.Softmax {{.*}}axis
func.func @main(%x: tensor<2x3xf32>) {
  %y = onnx.Softmax(%x) {axis = 2} : tensor<2x3xf32>
  func.return
}

// -----

// A required attribute is missing
// ERROR: needs the attribute 'perm'
func.func @main(%x: tensor<2x3xf32>) {
  %y = onnx.Transpose(%x) : tensor<3x2xf32>
  func.return
}

// -----

// A word that is not among an attribute's
// ERROR: approximate must be one of 'none', 'tanh'
func.func @main(%x: tensor<2xf32>) {
  %y = onnx.Gelu(%x) {approximate = "fast"} : tensor<2xf32>
  func.return
}

// -----

// A required operand is left out
// ERROR: needs the operand 'input'
func.func @main(%x: tensor<f32>) {
  %y = onnx.Clip(none, %x) : tensor<f32>
  func.return
}
