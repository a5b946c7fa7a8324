"""Chooses a model's runtime. A cached export starts without importing torch."""

import logging
import os
from ctypes.util import find_library
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash
from filelock import FileLock
from platformdirs import user_cache_path

from blackrange_server.config import Device
from blackrange_server.runtime.interface import Runtime
from blackrange_server.runtime.onnx_runtime import OnnxRuntime
from blackrange_shared.errors import UsageError
from blackrange_shared.files import write_atomically
from blackrange_shared.wire import ModelDetails

if TYPE_CHECKING:
    from blackrange_shared.models.classifier import Classifier

# Raise it when the exported graph's inputs or outputs change.
_EXPORT_FORMAT = 1

log = logging.getLogger(__name__)


def load_model(
    name: str, source: str, device: Device, *, floats: bool = False
) -> tuple[ModelDetails, Runtime]:
    """`floats` says whether any key may send float32."""
    if device != "cpu" and _has_cuda():
        from blackrange_server.runtime.torch_runtime import TorchRuntime

        classifier, details = _load_in_torch(name, source)
        return details, TorchRuntime(classifier, "cuda")
    if device == "cuda":
        raise UsageError("--device cuda was asked for, but torch finds no GPU.")
    folder = cache_folder(source)
    with FileLock(folder / "lock"):
        return _load_for_cpu(name, source, folder, floats)


def _load_for_cpu(
    name: str, source: str, folder: Path, floats: bool
) -> tuple[ModelDetails, Runtime]:
    graph, card = folder / "model.onnx", folder / "details.json"
    exported = partial(OnnxRuntime, graph, floats=floats)
    # The card is written last, so it vouches for the graph.
    cached = ModelDetails.model_validate_json(card.read_bytes()) if card.exists() else None
    if cached and not _is_local(source):
        return cached.model_copy(update={"name": name}), exported(cached.input_size)

    from blackrange_server.runtime.export import agrees, export
    from blackrange_server.runtime.torch_runtime import TorchRuntime

    classifier, details = _load_in_torch(name, source)
    unchanged = cached and cached.fingerprint == details.fingerprint
    if unchanged and agrees(runtime := exported(details.input_size), classifier):
        return details, runtime
    log.info("Exporting %s to ONNX. This happens once.", name)
    card.unlink(missing_ok=True)
    try:
        export(classifier, graph)
        if not agrees(runtime := exported(details.input_size), classifier):
            raise ValueError("its logits differ from torch's")
    except Exception as error:  # the exporter fails in many ways, and torch always works
        cause = str(error).partition("\n")[0]
        log.warning("%s runs in torch, which is slower: its export failed (%s)", name, cause)
        return details, TorchRuntime(classifier, "cpu")
    write_atomically(card, details.model_dump_json().encode())
    return details, runtime


def _load_in_torch(name: str, source: str) -> tuple["Classifier", ModelDetails]:
    from blackrange_shared.models.loading import load_classifier

    classifier = load_classifier(source)
    return classifier, ModelDetails(
        name=name,
        input_size=classifier.input_size,
        classes=classifier.classes,
        weights=classifier.weights,
        fingerprint=classifier.fingerprint(),
        class_names=classifier.class_names,
        wordnet_ids=classifier.wordnet_ids,
    )


def _has_cuda() -> bool:
    if not (find_library("cuda") or find_library("nvcuda")):
        return False
    import torch

    return torch.cuda.is_available()


def _is_local(source: str) -> bool:
    """Local files can change under the same name, so their export is checked at every start."""
    prefix, _, rest = source.partition(":")
    return prefix in ("file", "local-dir") or (prefix == "hf" and Path(rest).is_dir())


def cache_folder(source: str) -> Path:
    libraries = [version(library) for library in ("torch", "torchvision", "timm", "transformers")]
    root = Path(os.environ.get("BLACKRANGE_CACHE") or user_cache_path("blackrange"))
    folder = (
        root / "onnx" / xxhash.xxh3_64_hexdigest(f"{_EXPORT_FORMAT}{source}{libraries}".encode())
    )
    folder.mkdir(parents=True, exist_ok=True)
    return folder
