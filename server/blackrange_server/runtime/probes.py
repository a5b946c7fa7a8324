"""Pictures that a model is tried on at start-up, and what its answers must be like."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackrange_server.runtime.interface import Runtime
from blackrange_shared.errors import UsageError
from blackrange_shared.pictures import Pixels, resize

log = logging.getLogger(__name__)


def probes(size: tuple[int, int]) -> Pixels:
    """Three, which is a batch size that no export has seen."""
    rng = np.random.default_rng(0)
    noises = [rng.integers(256, size=(side, side, 3), dtype=np.uint8) for side in (2, 16, 128)]
    return np.stack([resize(noise, size) for noise in noises])


def are_close(actual: NDArray[Any], expected: NDArray[Any], tolerance: float = 1e-4) -> bool:
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(actual, expected, rtol=0, atol=tolerance * scale))


def are_probabilities(outputs: NDArray[Any]) -> bool:
    return bool(outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=5e-3))


def check_logits(name: str, runtime: Runtime, size: tuple[int, int]) -> None:
    images = probes(size)
    logits = runtime.logits(images)
    if logits.ndim != 2 or logits.shape[1] < 2:
        raise UsageError(f"{name} must give N × classes, with two classes or more: {logits.shape}.")
    if not np.isfinite(logits.max(axis=1)).all():
        raise UsageError(f"{name} gives NaN or infinity for ordinary pictures.")
    if are_probabilities(logits):
        raise UsageError(
            f"{name} gives probabilities where logits were declared, so softmax would be taken "
            'twice. Remove its last layer, or set outputs = "probabilities".'
        )
    if not are_close(runtime.logits(images[::-1][:2].copy())[0], logits[-1], tolerance=1e-2):
        log.warning(
            "%s answers one picture differently in another batch. Is it in training mode?", name
        )
