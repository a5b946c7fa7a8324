"""Small seeded surrogates, and a way to run a transfer attack on them through the real engine."""

from functools import cache, partial

import numpy as np
import torch
from timm.models import convnext, densenet, resnet, vision_transformer
from torch import nn
from torchvision import models as torchvision

from blackrange_attacker.attacks.definition import Conditions
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.attacks.registry import find_attack
from blackrange_attacker.engine.checkpoints import Checkpoints
from blackrange_attacker.engine.engine import Engine
from blackrange_attacker.engine.trial import Trial
from blackrange_attacker.surrogates.ensemble import Ensemble
from blackrange_shared.feedback import NONE
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.wire import ModelDetails
from tests.support.kit import pictures, task_for

SIZE = (16, 16)
IMAGES = pictures(4, SIZE)
POOL = list(pictures(3, SIZE, seed=1))
TARGETED = Goal(0, 3)


class Residual(nn.Module):
    """Named and laid out as the libraries' residual blocks are."""

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(8, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1)
        self.inner, self.outer = nn.ReLU(inplace=True), nn.ReLU(inplace=True)

    def forward(self, features):
        return self.outer(features + self.conv2(self.inner(self.conv1(features))))


Residual.__name__ = "BasicBlock"


def _small():
    stem = [nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10)]
    return nn.Sequential(*stem, Residual(), Residual(), *head)


class _HuggingFaceViT(nn.Module):
    def __init__(self):
        from transformers import ViTConfig, ViTForImageClassification

        super().__init__()
        sizes = {"hidden_size": 12, "intermediate_size": 12, "image_size": 16, "patch_size": 4}
        self.model = ViTForImageClassification(ViTConfig(num_labels=10, **sizes))

    def forward(self, pixels):
        return self.model(pixel_values=pixels).logits


NETWORKS = {
    "small": _small,
    "resnet": lambda: resnet.ResNet(resnet.Bottleneck, (1, 1, 1, 1), 10, channels=(8, 8, 8, 8)),
    "densenet": lambda: densenet.DenseNet(4, (2, 2), 10),
    "torchvision": lambda: torchvision.DenseNet(4, (2, 2), 8, num_classes=10),
    "convnext": lambda: convnext.ConvNeXt(
        num_classes=10, depths=(1,) * 4, dims=(8,) * 4, ls_init_value=1.0, patch_size=1
    ),
    "hugging-face": _HuggingFaceViT,
    "vit": lambda: vision_transformer.VisionTransformer(
        img_size=16, patch_size=4, num_classes=10, embed_dim=16, depth=2, num_heads=2
    ),
}


def classifier(name, seed=0, size=SIZE, **details):
    torch.manual_seed(seed)
    network = NETWORKS[name]()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.weight, layer.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
            for values in (layer.bias, layer.running_mean):
                nn.init.normal_(values, 0, 0.2)
    return Classifier(network, input_size=size, mean=[0.5, 0.4, 0.6], std=[0.2] * 3, **details)


def ensemble_of(*classifiers, precision="float32", **victim):
    details = {
        "name": "victim",
        "input_size": SIZE,
        "classes": 10,
        "weights": "",
        "fingerprint": "",
    }
    named = [(f"surrogate-{place}", each) for place, each in enumerate(classifiers)]
    return Ensemble(named, ModelDetails(**details | victim), device="cpu", precision=precision)


@cache
def ensemble(*names):
    return ensemble_of(*(classifier(name, seed) for seed, name in enumerate(names)))


def method(name, settings=None, goal=TARGETED, norm="linf"):
    kind = "untargeted" if goal.target is None else "targeted"
    return find_attack(name).build(settings or {}, Conditions(kind, norm, NONE, integer=True))


def trials(
    name, surrogates, iterations, settings=None, *, goal=TARGETED, images=IMAGES[:1], **ball
):
    """The ended trials, in the order of `images`, which are attacked at once."""
    attack = method(name, settings, goal, ball.get("norm", "linf"))
    attack.prepare(surrogates)
    budget, started = Budget(iterations=iterations), []
    for image in images:
        task = task_for(image, goal, budget, level=NONE, pool=POOL, **{"eps": 16} | ball)
        search = partial(attack.search, task, np.random.default_rng(image.sum()))
        started.append(Trial("image", task, search, Checkpoints(task.ball, budget, None)))
    engine = Engine(None, surrogates, images_in_flight=len(images), batch=1, overlap=False)
    for trial in engine.run(iter(started)):
        assert not trial.crashed, trial.reason
    return started


def submitted(*arguments, **options):
    return trials(*arguments, **options)[0].submitted.picture


def as_batch(images):
    return torch.tensor(np.array(images)).permute(0, 3, 1, 2) / 255


def gradient_of(logits_of, batch, label=3):
    batch = batch.clone().requires_grad_()
    return torch.autograd.grad(logits_of(batch)[:, label].sum(), batch)[0]
