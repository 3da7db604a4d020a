// Symbolic sizes, port names and the node that an op came from
// CHECK: %arg0: tensor<?x3xf32, #pycomp.dims<"batch">> {pycomp.name = "input:0"}
// CHECK: tensor<?x3xf32, #pycomp.dims<"2*batch">> loc("/head/Concat"("Concat"))
func.func @main(%x: tensor<?x3xf32, #pycomp.dims<"batch">> {pycomp.name = "input:0"})
    -> tensor<?x3xf32, #pycomp.dims<"2*batch">> {
  %y = onnx.Concat(%x, %x) {axis = 0}
      : tensor<?x3xf32, #pycomp.dims<"batch + batch">> loc("/head/Concat"("Concat"))
  func.return %y : tensor<?x3xf32, #pycomp.dims<"2*batch">>
}

// -----

// An operand that is left out
// CHECK: onnx.Clip(%arg0, none, %0)
func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {
  %six = onnx.Constant() {value = #pycomp.data<tensor<f16>, 6>} : tensor<f16>
  %y = onnx.Clip(%x, none, %six) : tensor<4xf16>
  func.return %y : tensor<4xf16>
}

// -----

// Several results
// CHECK: %1, %2 = onnx.Split(%arg0, %0) {axis = -1} : tensor<2x3xf32>, tensor<2x5xf32>
func.func @main(%x: tensor<2x8xf32>) -> tensor<2x5xf32> {
  %sizes = onnx.Constant() {value = #pycomp.data<tensor<2xi64>, [3, 5]>} : tensor<2xi64>
  %a, %b = onnx.Split(%x, %sizes) {axis = -1} : tensor<2x3xf32>, tensor<2x5xf32>
  func.return %b : tensor<2x5xf32>
}

// -----

// Floats that are easily lost, and a NaN with a payload
// CHECK: [-0.0, inf, -inf, nan, 1.0e-45]
// CHECK: "0x0100c07f"
func.func @main() -> (tensor<5xf32>, tensor<f32>) {
  %a = onnx.Constant() {value = #pycomp.data<tensor<5xf32>, [-0.0, inf, -inf, nan, 1.4e-45]>}
      : tensor<5xf32>
  %b = onnx.Constant() {value = #pycomp.data<tensor<f32>, "0x0100C07F">} : tensor<f32>
  func.return %a, %b : tensor<5xf32>, tensor<f32>
}

// -----

// MLIR's generic form
// CHECK: onnx.Cast(%arg0) {to = ui4} : tensor<2xui4>
func.func @main(%x: tensor<2xbf16>) -> tensor<2xui4> {
  %y = "onnx.Cast"(%x) <{to = ui4}> : (tensor<2xbf16>) -> tensor<2xui4>
  func.return %y : tensor<2xui4>
}
