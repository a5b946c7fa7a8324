"""Surrogates with the usual architectures and random weights, for examples/hybrids-useless.toml."""

import timm
import torch

from blackrange_shared.models.classifier import Classifier


def _untrained(architecture: str) -> Classifier:
    torch.manual_seed(0)
    network = timm.create_model(architecture)
    config = network.pretrained_cfg
    return Classifier(network, input_size=(224, 224), mean=config["mean"], std=config["std"])


def resnet18() -> Classifier:
    return _untrained("resnet18")


def resnet50() -> Classifier:
    return _untrained("resnet50")


def densenet121() -> Classifier:
    return _untrained("densenet121")
