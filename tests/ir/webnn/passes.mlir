// Softmax is fed, and each output is given, by a reshape of its own.
// RUN: avoid-browser-faults
// CHECK: %0 = webnn.reshape(%arg0)
// CHECK-NEXT: %1 = webnn.softmax(%0)
// CHECK-NEXT: %2 = webnn.reshape(%1)
// CHECK-NEXT: %3 = webnn.reshape(%1)
// CHECK-NEXT: func.return %2, %3
func.func @main(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %0 = webnn.softmax(%x) {axis = 1} : tensor<2x3xf32>
  func.return %0, %0 : tensor<2x3xf32>, tensor<2x3xf32>
}

// -----
// An operand that its reader broadcasts is not expanded.
// RUN: tune-for-webnn
// CHECK-NOT: webnn.expand
// CHECK: webnn.add(%arg0, %arg1)
func.func @main(%x: tensor<2x3xf32>, %row: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = webnn.expand(%row) {new_shape = [2, 3]} : tensor<2x3xf32>
  %1 = webnn.add(%x, %0) : tensor<2x3xf32>
  func.return %1 : tensor<2x3xf32>
}

// -----
// Whole numbers that fit a byte need no trip through one.
// RUN: lower-to-webnn
// CHECK: %1 = webnn.clamp(%0)
// CHECK-NEXT: func.return %1
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = onnx.Constant() {value = #pycomp.data<tensor<f32>, [0.0]>} : tensor<f32>
  %high = onnx.Constant() {value = #pycomp.data<tensor<f32>, [255.0]>} : tensor<f32>
  %0 = onnx.Round(%x) : tensor<4xf32>
  %1 = onnx.Clip(%0, %low, %high) : tensor<4xf32>
  %2 = onnx.Cast(%1) {to = ui8} : tensor<4xui8>
  %3 = onnx.Cast(%2) {to = f32} : tensor<4xf32>
  func.return %3 : tensor<4xf32>
}

// -----
// Those that may not fit keep it.
// RUN: lower-to-webnn
// CHECK: webnn.cast
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = onnx.Constant() {value = #pycomp.data<tensor<f32>, [0.0]>} : tensor<f32>
  %high = onnx.Constant() {value = #pycomp.data<tensor<f32>, [256.0]>} : tensor<f32>
  %0 = onnx.Round(%x) : tensor<4xf32>
  %1 = onnx.Clip(%0, %low, %high) : tensor<4xf32>
  %2 = onnx.Cast(%1) {to = ui8} : tensor<4xui8>
  %3 = onnx.Cast(%2) {to = f32} : tensor<4xf32>
  func.return %3 : tensor<4xf32>
}

// -----
// An operator that the browser gets wrong is lowered again, and the others stay as they are.
// RUN: avoid-browser-faults
// CHECK: webnn.linear(%arg0)
// CHECK-NOT: webnn.triangular
// CHECK: webnn.where
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = webnn.linear(%x) {alpha = 2.0} : tensor<2x3xf32>
  %1 = webnn.triangular(%0) : tensor<2x3xf32>
  func.return %1 : tensor<2x3xf32>
}
