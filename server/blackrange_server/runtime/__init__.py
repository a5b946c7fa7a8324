"""Running models quickly: ONNX Runtime on CPU, torch on CUDA, and batching for both."""
