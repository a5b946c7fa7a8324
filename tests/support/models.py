"""Small seeded classifiers, served and loaded as `file:` models."""

import time

import numpy as np
import torch
from torch import nn

from blackrange_shared.models.classifier import Classifier

SIZE = (16, 16)
NAMES = ["ant", "bee", "cat, house cat", "crane", "crane", "fox", "gnu", "hen", "[red]ibis", "jay"]
WORDNET_IDS = [f"n{index:08}" for index in range(1, 11)]


def linear_weights(classes=10, size=SIZE, channels=3):
    """Logits are `weights · (pixels - 0.5)`, for pixels in 0 to 1. Shape: classes × H × W × C."""
    return np.random.default_rng(0).normal(0, 0.5, (classes, *size, channels)).astype(np.float32)


def _linear_layer(weights):
    layer = nn.Linear(weights[0].size, len(weights), bias=False)
    layer.weight.data = torch.tensor(weights).permute(0, 3, 1, 2).flatten(1)
    return nn.Sequential(nn.Flatten(), layer)


def _named(network):
    return Classifier(
        network, input_size=SIZE, mean=[0.5] * 3, class_names=NAMES, wordnet_ids=WORDNET_IDS
    )


def linear():
    return _named(_linear_layer(linear_weights()))


def cousin_weights():
    """`linear`'s, with as much noise again."""
    weights = linear_weights()
    return weights + np.random.default_rng(1).normal(0, 0.5, weights.shape).astype(np.float32)


def cousin():
    """A surrogate for `linear`."""
    return _named(_linear_layer(cousin_weights()))


def odd():
    """Two classes, one channel, and not square."""
    network = _linear_layer(linear_weights(2, (6, 10), 1))
    return Classifier(network, input_size=(6, 10), mean=[0.5], std=[1.0])


class _Unexportable(nn.Module):
    """Runs `effect` on each batch, in Python, and so in torch."""

    def __init__(self, effect):
        super().__init__()
        self.network = _linear_layer(linear_weights())
        self.effect = effect

    def forward(self, pixels):
        return self.effect(pixels.numpy(), self.network(pixels))


def noisy():
    """Gives a random answer three times in a hundred."""

    def effect(pixels, logits):
        lucky = torch.tensor(rng.random((len(pixels), 1)) < 0.03)
        return torch.where(lucky, torch.tensor(rng.random(logits.shape)).float(), logits)

    rng = np.random.default_rng(0)
    return _named(_Unexportable(effect))


def moody():
    """Fails on a white image, gives NaN for a red one, and is slow on a blue one."""

    def effect(pixels, logits):
        colours = {tuple(colour) for colour in (pixels.mean((2, 3)) + 0.5).round(3).tolist()}
        if (1, 1, 1) in colours:
            raise RuntimeError("a secret of the model")
        if (0, 0, 1) in colours:
            time.sleep(0.5)
        return logits * float("nan") if (1, 0, 0) in colours else logits

    return _named(_Unexportable(effect))
