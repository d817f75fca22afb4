"""From trained weights to the deployable ONNX file."""
