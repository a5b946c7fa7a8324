"""ONNX Runtime on CPU."""

import timeit
from pathlib import Path

import numpy as np
import onnxruntime

from blackrange_server.runtime.interface import Logits
from blackrange_shared.machine import usable_cores
from blackrange_shared.pictures import Pixels

# A batch this long spreads the cost of a call, and its activations still fit the core's cache.
_BATCH_SECONDS = 0.004
_LARGEST_BATCH = 64


class OnnxRuntime:
    """One single-threaded worker for each core, since one batch split over all cores leaves them
    waiting for each other at every layer. Only a slow model's lone image is split."""

    def __init__(self, graph: Path, input_size: tuple[int, int], *, floats: bool) -> None:
        self._for_floats = _session(_taking_floats(graph), threads=1) if floats else None
        self.workers = usable_cores()
        self._narrow = _session(graph, threads=1)
        image = np.zeros((1, *input_size, 3), np.uint8)
        seconds = min(timeit.repeat(lambda: _run(self._narrow, image), number=1, repeat=3))
        self.batch = min(max(round(_BATCH_SECONDS / seconds), 1), _LARGEST_BATCH)
        worth_splitting = self.batch == 1 and self.workers > 1
        self._wide = _session(graph, self.workers) if worth_splitting else self._narrow

    def logits(self, images: Pixels, *, alone: bool = False) -> Logits:
        if images.dtype == np.uint8:
            return _run(self._wide if alone else self._narrow, images)
        assert self._for_floats is not None, "no key may send float32"
        return _run(self._for_floats, images * np.float32(255))

    def describe(self) -> str:
        return f"ONNX Runtime, {self.workers} workers, batches of up to {self.batch}"


def _taking_floats(graph: Path) -> bytes:
    """The same graph, whose cast to float32 now has nothing to do."""
    import onnx

    model = onnx.load(graph)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    del model.graph.value_info[:]
    content: bytes = model.SerializeToString()
    return content


def _session(graph: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Threads that spin between runs take the cores from the event loop and from a local client.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _run(session: onnxruntime.InferenceSession, images: Pixels) -> Logits:
    logits: Logits = session.run(None, {"images": images})[0]
    return logits
