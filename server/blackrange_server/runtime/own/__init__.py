"""The operator's own models: an ONNX file, a `torch.export` file, or a factory with weights."""
