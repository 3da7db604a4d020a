// Options are attributes, and optional operands follow the required ones.
func.func @main(%x: tensor<1x4x9x9xf32>, %w: tensor<6x2x3x3xf32>, %b: tensor<6xf32>) -> tensor<1x6x3x2xf32> {
  %0 = webnn.conv2d(%x, %w, %b) {padding = [1, 1, 0, 0], strides = [2, 2], groups = 2} : tensor<1x6x5x4xf32>
  %1 = webnn.maxPool2d(%0) {window_dimensions = [2, 2], strides = [2, 2], output_shape_rounding = "ceil"} : tensor<1x6x3x2xf32>
  func.return %1 : tensor<1x6x3x2xf32>
}

// -----
// Layouts say where the channels are.
func.func @main(%x: tensor<1x5x5x4xf16>, %w: tensor<3x3x2x4xf16>) -> tensor<1x20x12x2xf16> {
  %0 = webnn.convTranspose2d(%x, %w) {strides = [2, 2], padding = [1, 1, 0, 0], output_padding = [1, 1], input_layout = "nhwc", filter_layout = "hwoi"} : tensor<1x10x12x2xf16>
  %1 = webnn.resample2d(%0) {scales = [2.0, 1.0], axes = [1, 2]} : tensor<1x20x12x2xf16>
  func.return %1 : tensor<1x20x12x2xf16>
}

// -----
// An LSTM gives its states, and the sequence on request.
func.func @main(%x: tensor<7x1x3xf32>, %w: tensor<2x16x3xf32>, %r: tensor<2x16x4xf32>) -> tensor<7x2x1x4xf32> {
  %h, %c, %all = webnn.lstm(%x, %w, %r) {steps = 7, hidden_size = 4, direction = "both", return_sequence = true} : tensor<2x1x4xf32>, tensor<2x1x4xf32>, tensor<7x2x1x4xf32>
  func.return %all : tensor<7x2x1x4xf32>
}

// -----
// Four-bit codes are dequantized by blocks.
func.func @main(%q: tensor<4x8xui4>, %s: tensor<4x2xf16>, %z: tensor<4x2xui4>) -> tensor<4x8xui64> {
  %0 = webnn.dequantizeLinear(%q, %s, %z) : tensor<4x8xf16>
  %1 = webnn.cast(%0) {data_type = ui64} : tensor<4x8xui64>
  func.return %1 : tensor<4x8xui64>
}

// -----
// Float operators take no integers.
// ERROR: sqrt does not take int32
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %0 = webnn.sqrt(%x) : tensor<2xi32>
  func.return %0 : tensor<2xi32>
}

// -----
// There is no float64.
// ERROR: WebNN has no float64 tensors
func.func @main(%x: tensor<2xf32>) -> tensor<2xf64> {
  %0 = webnn.cast(%x) {data_type = f64} : tensor<2xf64>
  func.return %0 : tensor<2xf64>
}

// -----
// There are no empty tensors.
// ERROR: WebNN has no empty tensors
func.func @main(%x: tensor<0xf32>) -> tensor<0xf32> {
  %0 = webnn.relu(%x) : tensor<0xf32>
  func.return %0 : tensor<0xf32>
}

// -----
// An option that a browser would silently ignore is an error.
// ERROR: has no attribute 'rounding_type'
func.func @main(%x: tensor<1x1x4x4xf32>) -> tensor<1x1x1x1xf32> {
  %0 = webnn.maxPool2d(%x) {rounding_type = "ceil"} : tensor<1x1x1x1xf32>
  func.return %0 : tensor<1x1x1x1xf32>
}

// -----
// Axes are not counted from the end.
// ERROR: out of range
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = webnn.softmax(%x) {axis = -1} : tensor<2xf32>
  func.return %0 : tensor<2xf32>
}

// -----
// A slice stays inside its input.
// ERROR: the box must lie inside the input
func.func @main(%x: tensor<4xf32>) -> tensor<3xf32> {
  %0 = webnn.slice(%x) {starts = [2], sizes = [3]} : tensor<3xf32>
  func.return %0 : tensor<3xf32>
}

// -----
// matmul takes no vectors.
// ERROR: needs matrices
func.func @main(%a: tensor<3xf32>, %b: tensor<3x2xf32>) -> tensor<2xf32> {
  %0 = webnn.matmul(%a, %b) : tensor<2xf32>
  func.return %0 : tensor<2xf32>
}

// -----
// The scale of a layer normalization does not broadcast.
// ERROR: scale must be float32[3]
func.func @main(%x: tensor<2x3xf32>, %s: tensor<1xf32>) -> tensor<2x3xf32> {
  %0 = webnn.layerNormalization(%x, %s) : tensor<2x3xf32>
  func.return %0 : tensor<2x3xf32>
}
