"""ONNX, INT8, and other tools' formats."""
