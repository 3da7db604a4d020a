// A convolution with a batch of any size
func.func @main(%x: tensor<?x3x8x8xf32, #pycomp.dims<"n">>) -> tensor<?x4x4x4xf32, #pycomp.dims<"n">> {
  %w = ngraph.Const() {value = #pycomp.data<tensor<4x3x3x3xf32>, 0.5>} : tensor<4x3x3x3xf32>
  %y = ngraph.Convolution(%x, %w) {strides = [2, 2], dilations = [1, 1], pads_begin = [1, 1], pads_end = [1, 1]} : tensor<?x4x4x4xf32, #pycomp.dims<"n">>
  func.return %y : tensor<?x4x4x4xf32, #pycomp.dims<"n">>
}

// -----
// Convert keeps the shape
// ERROR: gives float16[3]
func.func @main(%x: tensor<3xf32>) -> tensor<1x3xf16> {
  %y = ngraph.Convert(%x) {destination_type = f16} : tensor<1x3xf16>
  func.return %y : tensor<1x3xf16>
}

// -----
// OpenVINO would join on axis 0 where the attribute is missing
// ERROR: needs the attribute 'axis'
func.func @main(%x: tensor<2x2xf32>) -> tensor<4x2xf32> {
  %y = ngraph.Concat(%x, %x) : tensor<4x2xf32>
  func.return %y : tensor<4x2xf32>
}

// -----
// OpenVINO would pass over a misspelt attribute
// ERROR: has no attribute 'keepdims'
func.func @main(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %axes = ngraph.Const() {value = #pycomp.data<tensor<1xi64>, [1]>} : tensor<1xi64>
  %y = ngraph.ReduceSum(%x, %axes) {keep_dims = false, keepdims = true} : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----
// OpenVINO would leave an axis that is not 1
// ERROR: needs axes of size 1
func.func @main(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %axes = ngraph.Const() {value = #pycomp.data<tensor<1xi64>, [1]>} : tensor<1xi64>
  %y = ngraph.Squeeze(%x, %axes) : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----
// OpenVINO would die on a crop past the axis
// ERROR: cannot crop more than the axis
func.func @main(%x: tensor<2xf32>) -> tensor<3xf32> {
  %begin = ngraph.Const() {value = #pycomp.data<tensor<1xi64>, [-3]>} : tensor<1xi64>
  %end = ngraph.Const() {value = #pycomp.data<tensor<1xi64>, [4]>} : tensor<1xi64>
  %y = ngraph.Pad(%x, %begin, %end) : tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// -----
// OpenVINO would choose the axis of a slope by its length
// ERROR: the slope must be one number or have the rank of the data
func.func @main(%x: tensor<1x3x3xf32>, %slope: tensor<3xf32>) -> tensor<1x3x3xf32> {
  %y = ngraph.PReLU(%x, %slope) : tensor<1x3x3xf32>
  func.return %y : tensor<1x3x3xf32>
}

// -----
// Operands have one element type
// ERROR: operands must have one element type
func.func @main(%x: tensor<3xf32>, %y: tensor<3xf16>) -> tensor<3xf32> {
  %z = ngraph.Add(%x, %y) : tensor<3xf32>
  func.return %z : tensor<3xf32>
}
