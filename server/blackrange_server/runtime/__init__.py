"""Running models quickly: ONNX Runtime on CPU, torch on CUDA, and batching for both."""

import os

# ONNX Runtime reports on the models that it runs to its maker, unless told so before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
