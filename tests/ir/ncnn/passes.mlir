// Each reader gets a blob of its own, and an output is a reader
// RUN: split-ncnn-blobs
// CHECK: ncnn.Split(%0) {count = 3}
// CHECK-NEXT: ncnn.BinaryOp(%1, %2)
// CHECK-NEXT: func.return %4, %3
func.func @main(%port: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %x = ncnn.Input(%port) : tensor<4xf32>
  %y = ncnn.BinaryOp(%x, %x) {kind = "mul"} : tensor<4xf32>
  func.return %y, %x : tensor<4xf32>, tensor<4xf32>
}

// -----

// A scalar becomes one element, and axes beyond four are merged
// RUN: materialize-constants{dialect=ncnn}
// CHECK: ncnn.MemoryData() {{.*}} : tensor<1xf32>
// CHECK: ncnn.MemoryData() {{.*}} : tensor<2x3x4x5xf32>
func.func @main() -> (tensor<1xf32>, tensor<2x3x4x5xf32>) {
  %a = ncnn.MemoryData() {value = #pycomp.data<tensor<f32>, 2.0>} : tensor<1xf32>
  %b = ncnn.MemoryData() {value = #pycomp.data<tensor<1x2x3x4x5xf32>, 1.0>} : tensor<2x3x4x5xf32>
  func.return %a, %b : tensor<1xf32>, tensor<2x3x4x5xf32>
}

// -----

// An activation joins the convolution before it
// RUN: fuse-ncnn-layers
// CHECK: activation = "clip"
// CHECK-NOT: ncnn.Clip
func.func @main(%x: tensor<2x3x3xf32>) -> tensor<4x3x3xf32> {
  %y = ncnn.Convolution(%x) {weight = #pycomp.data<tensor<4x2x1x1xf32>, 1.0>} : tensor<4x3x3xf32>
  %z = ncnn.Clip(%y) {min = 0.0, max = 6.0} : tensor<4x3x3xf32>
  func.return %z : tensor<4x3x3xf32>
}

// -----

// An activation stays apart when the convolution's own result is needed too
// RUN: fuse-ncnn-layers
// CHECK: ncnn.ReLU
func.func @main(%x: tensor<2x3x3xf32>) -> (tensor<4x3x3xf32>, tensor<4x3x3xf32>) {
  %y = ncnn.Convolution(%x) {weight = #pycomp.data<tensor<4x2x1x1xf32>, 1.0>} : tensor<4x3x3xf32>
  %z = ncnn.ReLU(%y) : tensor<4x3x3xf32>
  func.return %y, %z : tensor<4x3x3xf32>, tensor<4x3x3xf32>
}

// -----

// A depthwise convolution between two others gets a multiple of eight channels
// RUN: pad-ncnn-channels
// CHECK: ncnn.ConvolutionDepthWise{{.*}}group = 8{{.*}} : tensor<8x1x1xf32>
// CHECK-NEXT: ncnn.Convolution{{.*}} : tensor<2x1x1xf32>
func.func @main(%x: tensor<2x3x3xf32>) -> tensor<2x1x1xf32> {
  %a = ncnn.Convolution(%x) {weight = #pycomp.data<tensor<6x2x1x1xf32>, 1.0>} : tensor<6x3x3xf32>
  %b = ncnn.ConvolutionDepthWise(%a) {weight = #pycomp.data<tensor<6x1x3x3xf32>, 1.0>, group = 6} : tensor<6x1x1xf32>
  %c = ncnn.Convolution(%b) {weight = #pycomp.data<tensor<2x6x1x1xf32>, 1.0>} : tensor<2x1x1xf32>
  func.return %c : tensor<2x1x1xf32>
}

// -----

// A layer in full precision gets its operand through a layer that widens it
// RUN: guard-ncnn-precision
// CHECK: ncnn.Sigmoid
// CHECK-NEXT: ncnn.Tile
// CHECK-NEXT: ncnn.Threshold
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = ncnn.Sigmoid(%x) : tensor<4xf32>
  %z = ncnn.Threshold(%y) {threshold = 0.5, full_precision = true} : tensor<4xf32>
  func.return %z : tensor<4xf32>
}
