// A cast that loses nothing and its inverse go
// RUN: fold-casts
// CHECK-NOT: onnx.Cast
// CHECK: func.return %arg0
func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {
  %wide = onnx.Cast(%x) {to = f32} : tensor<4xf32>
  %y = onnx.Cast(%wide) {to = f16} : tensor<4xf16>
  func.return %y : tensor<4xf16>
}

// -----

// A cast that rounds stays
// RUN: fold-casts
// CHECK: onnx.Cast(%arg0) {to = f16}
// CHECK-NEXT: onnx.Cast(%0) {to = f32}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %narrow = onnx.Cast(%x) {to = f16} : tensor<4xf16>
  %y = onnx.Cast(%narrow) {to = f32} : tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// Equal constants become one op of the dialect, and unused ones go
// RUN: materialize-constants
// CHECK: %0 = onnx.Constant() {value = #pycomp.data<tensor<2xf32>, [1.0, 2.0]>}
// CHECK-NEXT: onnx.Add(%0, %0)
func.func @main() -> tensor<2xf32> {
  %unused = pycomp.constant() {value = #pycomp.data<tensor<i1>, true>} : tensor<i1>
  %a = pycomp.constant() {value = #pycomp.data<tensor<2xf32>, [1, 2]>} : tensor<2xf32>
  %b = pycomp.constant() {value = #pycomp.data<tensor<2xf32>, [1, 2]>} : tensor<2xf32>
  %y = onnx.Add(%a, %b) : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----

// Arithmetic on constants is done while compiling
// RUN: onnx-to-onnx
// CHECK: [4.0, 9.0]
// CHECK-NEXT: onnx.Sub(%arg0, %0)
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c = onnx.Constant() {value = #pycomp.data<tensor<2xf32>, [2, 3]>} : tensor<2xf32>
  %squares = onnx.Mul(%c, %c) : tensor<2xf32>
  %y = onnx.Sub(%x, %squares) : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----

// xDSL's own passes work on these ops
// RUN: cse
// CHECK: %0 = onnx.Tanh(%arg0)
// CHECK-NEXT: onnx.Mul(%0, %0)
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = onnx.Tanh(%x) : tensor<2xf32>
  %b = onnx.Tanh(%x) : tensor<2xf32>
  %y = onnx.Mul(%a, %b) : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
