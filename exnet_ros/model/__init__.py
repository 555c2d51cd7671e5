"""The model: what it holds, its file, and the ONNX graphs that score with it."""
