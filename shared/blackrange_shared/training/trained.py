"""Trains a classifier into the cache, and loads one from its folder."""

from pathlib import Path
from time import perf_counter

from safetensors.torch import load_file, save
from torch import nn

from blackrange_shared.errors import UsageError
from blackrange_shared.files import write_atomically
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.models.loading import load_classifier
from blackrange_shared.training.cache import WEIGHTS, cached, digest_of, read_card, write_card
from blackrange_shared.training.examples import Images
from blackrange_shared.training.loop import fit, seeded
from blackrange_shared.training.networks import build
from blackrange_shared.training.recipe import Blueprint, Card, Progress, Recipe, weights_name
from blackrange_shared.training.targets import Targets


def train_classifier(
    blueprint: Blueprint,
    images: Images,
    targets: Targets,
    recipe: Recipe,
    progress: Progress,
    *,
    start: str | None = None,
    data: str | None = None,
) -> Path:
    """The trained model's folder in the cache.

    `start` names a model to go on from: one of this blueprint, or else the blueprint's base.
    """
    earlier = load_classifier(start) if start else None
    known = (images, targets.labels, targets.probabilities)
    inputs = digest_of(blueprint, recipe, *known, earlier and earlier.fingerprint(), data)

    def train_into(folder: Path) -> None:
        started = perf_counter()
        # Under one seed, a surrogate would otherwise start from the victim's own first weights.
        with seeded(recipe.seed, int(data is None)):
            goes_on = start and describe(start) == blueprint
            classifier = earlier if earlier and goes_on else build(blueprint, earlier)
            fit(classifier, images, targets, recipe, progress)
        seconds = perf_counter() - started
        card = Card(blueprint=blueprint, recipe=recipe, inputs=inputs, seconds=seconds, data=data)
        save_model(folder, classifier.network, card)

    return cached(inputs, train_into)


def describe(name: str) -> str | Blueprint:
    """A model as another's `base`. A blueprint outlives the folder that it was read from."""
    prefix, _, folder = name.partition(":")
    return (read_card(Path(folder)).blueprint if prefix == "trained" else None) or name


def save_model(folder: Path, network: nn.Module, card: Card) -> None:
    tensors = {name: tensor.contiguous().clone() for name, tensor in network.state_dict().items()}
    write_atomically(folder / WEIGHTS, save(tensors))
    write_card(folder, card)


def load_trained(folder: Path) -> Classifier:
    card = read_card(folder)
    if card.blueprint is None:
        raise UsageError(f"{folder} holds no classifier.")
    with seeded(0):  # building draws random weights, which must not disturb a caller's stream
        classifier = _untrained(card.blueprint, weights_name(card.data))
    classifier.network.load_state_dict(load_file(folder / WEIGHTS))
    return classifier


def _untrained(blueprint: Blueprint, weights: str) -> Classifier:
    base = blueprint.base
    if isinstance(base, Blueprint):
        return build(blueprint, _untrained(base, weights), weights)
    return build(blueprint, load_classifier(base) if base else None, weights)
