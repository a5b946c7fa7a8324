"""Small networks that a CPU trains in seconds, and new heads for pretrained ones."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from blackrange_shared.errors import UsageError
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.training.recipe import Blueprint

_LARGEST_FINAL_SIDE = 8


def _convnet(channels: int, width: int, stage: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]


def _strided(channels: int, width: int, stage: int) -> list[nn.Module]:
    kernel = 3 if stage else 5
    return [nn.Conv2d(channels, width, kernel, stride=2, padding=kernel // 2), nn.SiLU()]


def _shallow(channels: int, width: int, stage: int) -> list[nn.Module]:
    return [nn.AvgPool2d(2, ceil_mode=True)] if stage else _strided(channels, width, stage)


_STAGES: dict[str, Callable[[int, int, int], list[nn.Module]]] = {
    "convnet": _convnet,
    "strided": _strided,
    "shallow": _shallow,
}


def _from_scratch(blueprint: Blueprint) -> nn.Module:
    """Stages that each halve the picture until it is small, and then a head."""
    layers: list[nn.Module] = []
    features, stage = torch.zeros(1, 1 if blueprint.grey else 3, *blueprint.input_size), 0
    while not stage or max(features.shape[2:]) > _LARGEST_FINAL_SIDE:
        width = blueprint.width << min(stage, 2)
        added = _STAGES[blueprint.architecture](features.shape[1], width, stage)
        features, stage = nn.Sequential(*added)(features), stage + 1
        layers += added
    layers.append(nn.Flatten())
    if blueprint.architecture == "shallow":
        return nn.Sequential(*layers, nn.Linear(features.numel(), blueprint.classes))
    hidden = 8 * blueprint.width
    activation = nn.ReLU() if blueprint.architecture == "convnet" else nn.SiLU()
    head = [nn.Linear(features.numel(), hidden), activation, nn.Linear(hidden, blueprint.classes)]
    return nn.Sequential(*layers, *head)


class LabelMap(nn.Module):
    """One set of classes as a linear function of the logits for another."""

    def __init__(self, base: Classifier, blueprint: Blueprint) -> None:
        super().__init__()
        self.base, self.map = base.network, nn.Linear(base.classes, blueprint.classes)
        nn.init.zeros_(self.map.weight)

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.map(self.base(pixels))
        return logits


def head_of(base: Classifier) -> tuple[str, nn.Linear] | None:
    heads = [
        (name, layer)
        for name, layer in base.network.named_modules()
        if name and isinstance(layer, nn.Linear) and layer.out_features == base.classes
    ]
    return heads[-1] if heads else None


def _with_new_head(base: Classifier, blueprint: Blueprint) -> nn.Module:
    if (found := head_of(base)) is None:
        raise UsageError(f"{base.weights} does not end in a linear layer.")
    name, old = found
    head = nn.Linear(old.in_features, blueprint.classes).requires_grad_(False)
    # Random weights would send noise through the pretrained layers.
    rows = list(blueprint.kept_classes or ())
    head.weight[:] = old.weight[rows] if rows else 0
    head.bias[:] = old.bias[rows] if rows and old.bias is not None else 0
    base.network.set_submodule(name, head)
    return base.network


def build(blueprint: Blueprint, base: Classifier | None = None, weights: str = "") -> Classifier:
    """`base`, which is taken over, is the model that `blueprint.base` describes."""
    if base is None:
        network, channels = _from_scratch(blueprint), 1 if blueprint.grey else 3
        size, mean, std = blueprint.input_size, [0.5] * channels, [0.5] * channels
    else:
        extend = LabelMap if blueprint.architecture == "label-map" else _with_new_head
        network, size = extend(base, blueprint), base.input_size
        mean, std = base.mean.flatten().tolist(), base.std.flatten().tolist()
    return Classifier(
        network.to(memory_format=torch.channels_last),
        input_size=size,
        mean=mean,
        std=std,
        class_names=blueprint.class_names,
        wordnet_ids=blueprint.wordnet_ids,
        weights=weights,
    )


def trainable(classifier: Classifier) -> list[nn.Parameter]:
    network = classifier.network
    return list((network.map if isinstance(network, LabelMap) else network).parameters())


def logits_of(classifier: Classifier, pictures: Tensor) -> Tensor:
    """For pictures of any size."""
    if pictures.shape[2:] != classifier.input_size:
        pictures = functional.interpolate(pictures, classifier.input_size, mode="bilinear")
    logits: Tensor = classifier(pictures)
    return logits
