"""Measures Tilewright against ONNX Runtime on whole models; tools/bench runs it."""
