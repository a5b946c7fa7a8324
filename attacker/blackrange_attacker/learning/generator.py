"""Trains a perturbation generator against surrogates, on the attacker's images."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from blackrange_attacker.attacks.definition import Method
from blackrange_attacker.attacks.learnt.generator import PerturbationGenerator, generate
from blackrange_attacker.learning.lessons import Generator
from blackrange_attacker.learning.situation import Learnt
from blackrange_attacker.learning.study import Study
from blackrange_attacker.learning.supervised import from_scratch
from blackrange_attacker.surrogates.classes import matching_classes
from blackrange_shared.models.loading import load_classifier
from blackrange_shared.training.cache import WEIGHTS, cached, copy_model, digest_of, read_card
from blackrange_shared.training.loop import optimise, seeded
from blackrange_shared.training.networks import logits_of
from blackrange_shared.training.recipe import Card
from blackrange_shared.training.trained import save_model


def learn(study: Study, settings: Generator) -> Learnt:
    """Against the pretrained surrogates, or else one that is trained on the same data."""
    situation = study.situation
    trained = [] if situation.pretrained else [from_scratch(study, settings)]
    surrogates = [load_classifier(name) for name in (*trained, *situation.pretrained)]
    places = [matching_classes(surrogate, situation.victim) for surrogate in surrogates]
    targeted, classes = situation.conditions.goal == "targeted", situation.victim.classes
    shape = (classes if targeted else 1, settings.width, study.grey, situation.conditions.norm)
    recipe = study.recipe(settings, steps=settings.generator_steps)
    with seeded(situation.seed):
        network = PerturbationGenerator(*shape, situation.eps / 255)

    def loss_of(pictures: Tensor, rows: NDArray[np.int64], done: float) -> Tensor:
        targets = torch.randint(shape[0], (len(pictures),))
        perturbed, losses = network(pictures, targets), []
        for surrogate, own in zip(surrogates, places, strict=True):
            logits = logits_of(surrogate, perturbed)
            if targeted:
                losses.append(functional.cross_entropy(logits[:, own], targets))
            else:
                clean = logits_of(surrogate, pictures).argmax(1, keepdim=True)
                others = logits.scatter(1, clean, -torch.inf).logsumexp(1, keepdim=True)
                losses.append(functional.softplus(logits.gather(1, clean) - others).mean())
        return torch.stack(losses).mean()

    images, fingerprints = study.examples.images, [each.fingerprint() for each in surrogates]
    inputs = digest_of("generator", shape, situation.eps, recipe, images, fingerprints, places)

    def train_into(folder: Path) -> None:
        started = perf_counter()
        with seeded(situation.seed):
            optimise(list(network.parameters()), loss_of, images, recipe, study.progress)
        card = Card(recipe=recipe, inputs=inputs, seconds=perf_counter() - started)
        save_model(folder, network, card)

    source, kept = cached(inputs, train_into), study.folder / "generator"
    copy_model(source, kept, card := read_card(source))
    study.seconds += card.seconds
    network.load_state_dict(load_file(kept / WEIGHTS))
    method = Method(partial(generate, network.requires_grad_(False)), {})
    return replace(study.finish(trained, situation.pretrained), method=method)
