"""Exporting a classifier to ONNX, and checking the result against torch."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from blackrange_server.runtime.interface import Runtime
from blackrange_server.runtime.torch_runtime import FromGreyLevels, TorchRuntime
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.pictures import resize


def export(classifier: Classifier, path: Path) -> None:
    example = torch.zeros(2, *classifier.input_size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            FromGreyLevels(classifier),
            (example,),
            path,
            input_names=["images"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            external_data=False,
            verbose=False,
        )


def agrees(runtime: Runtime, classifier: Classifier) -> bool:
    """Whether `runtime` gives torch's logits, at a batch size that the export did not see."""
    rng = np.random.default_rng(0)
    noises = [rng.integers(256, size=(side, side, 3), dtype=np.uint8) for side in (2, 16, 128)]
    images = np.stack([resize(noise, classifier.input_size) for noise in noises])
    expected = TorchRuntime(classifier, "cpu").logits(images)
    return bool(np.abs(runtime.logits(images) - expected).max() <= 1e-4 * np.abs(expected).max())
