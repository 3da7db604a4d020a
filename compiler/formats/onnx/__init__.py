"""From an .onnx file to the `onnx` dialect."""
