"""Exporting torch modules to ONNX, and checking the result against torch."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from blackrange_server.runtime.interface import Runtime
from blackrange_server.runtime.probes import are_close, probes
from blackrange_server.runtime.torch_runtime import FromGreyLevels, TorchRuntime
from blackrange_shared.models.classifier import Classifier


def export(classifier: Classifier, path: Path) -> None:
    example = torch.zeros(2, *classifier.input_size, 3, dtype=torch.uint8)
    export_network(FromGreyLevels(classifier), example, path)


def export_network(
    network: nn.Module | torch.export.ExportedProgram, example: Tensor, path: Path
) -> None:
    """A module takes any batch size afterwards. A program keeps the shapes that it has."""
    any_batch: Any = ({0: torch.export.Dim("batch")},) if isinstance(network, nn.Module) else None
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    path.unlink(missing_ok=True)  # a running server may have the old one open
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            path,
            input_names=["images"],
            dynamic_shapes=any_batch,
            external_data=False,
            verbose=False,
        )


def agrees(runtime: Runtime, classifier: Classifier) -> bool:
    images = probes(classifier.input_size)
    return are_close(runtime.logits(images), TorchRuntime(classifier, "cpu").logits(images))
