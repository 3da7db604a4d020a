// The other files here are what mlir-opt 19.1.7 makes of this one:
//   pycomp source.mlir --print-op-generic | mlir-opt --allow-unregistered-dialect --mlir-print-debuginfo
// gives custom.mlir, and with --mlir-print-op-generic too it gives generic.mlir.
!rows = tensor<?x2xf32, #pycomp.dims<"'batch size'">>
module @demo attributes {pycomp.name = "gráfico"} {
  func.func @main(%x: !rows {pycomp.name = "input:0"}, %c: tensor<i1>) -> (!rows {pycomp.name = "名前"}) {
    %top = onnx.Constant() {value = #pycomp.data<tensor<f32>, [inf]>} : tensor<f32> loc("top"("Constant"))
    %a = onnx.Clip(%x, none, %top) : !rows loc(fused["/a/Clip"("Clip"), "é\"\n"("Relu")])
    %b = onnx.LeakyRelu(%a) {alpha = 0.10000000149011612} : !rows loc("b"("LeakyRelu"))
    %y, %z = onnx.If(%c) : !rows, !rows then_branch {
      %s = onnx.Softmax(%b) {axis = -1} : !rows loc("s"("Softmax"))
      onnx.Yield(%s, %a)
    } else_branch {
      onnx.Yield(%a, %b)
    } loc("if"("If"))
    func.return %z : !rows
  }
}
