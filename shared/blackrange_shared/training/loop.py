"""The one training loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blackrange_shared.errors import UsageError
from blackrange_shared.machine import keep_freed_memory
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.training.changes import as_pictures, jittered, pgd
from blackrange_shared.training.examples import Images
from blackrange_shared.training.networks import logits_of, trainable
from blackrange_shared.training.recipe import Progress, Recipe
from blackrange_shared.training.targets import Targets

# From a batch of pictures, their rows in the training set and the share of training that is done.
BatchLoss = Callable[[Tensor, NDArray[np.int64], float], Tensor]

_WARM_UP = 0.1
# With the full radius from the first step, a small network settles on a constant answer.
_RADIUS_RAMP = 0.4


@contextmanager
def seeded(*seeds: int) -> Iterator[None]:
    """Torch's random state follows from `seeds` inside, and is put back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(np.random.default_rng(seeds).integers(2**63)))
        yield


def optimise(
    parameters: Sequence[nn.Parameter],
    loss_of: BatchLoss,
    images: Images,
    recipe: Recipe,
    progress: Progress,
) -> None:
    """AdamW, at a rate that rises and then falls to nothing. The parameters end frozen."""
    keep_freed_memory()
    for parameter in parameters:
        parameter.requires_grad_()
    optimiser = torch.optim.AdamW(parameters, fused=True)
    batches = _batches(len(images), recipe.batch)
    for step in range(recipe.steps):
        done, rows = (step + 0.5) / recipe.steps, next(batches)
        optimiser.param_groups[0]["lr"] = recipe.rate * min(done / _WARM_UP, 1 - done)
        loss = loss_of(jittered(as_pictures(images[rows]), recipe.jitter), rows, done)
        if not loss.isfinite():
            raise UsageError(f"Training diverged at a rate of {recipe.rate}. Give a lower one.")
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        progress("Training", step + 1, recipe.steps)
    for parameter in parameters:
        parameter.requires_grad_(False)


def _batches(count: int, size: int) -> Iterator[NDArray[np.int64]]:
    """Every image once in each epoch. A batch may span several, as a handful of images needs."""
    waiting = np.empty(0, np.int64)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, torch.randperm(count).numpy()])
        yield waiting[:size]
        waiting = waiting[size:]


def fit(
    classifier: Classifier,
    images: Images,
    targets: Targets,
    recipe: Recipe,
    progress: Progress,
) -> None:
    """It stays in eval mode: a few images would spoil a pretrained network's batch statistics."""

    def loss_of(pictures: Tensor, rows: NDArray[np.int64], done: float) -> Tensor:
        def loss(shown: Tensor) -> Tensor:
            return targets.loss(logits_of(classifier, shown), rows, recipe.temperature)

        if recipe.pgd_eps:
            radius = recipe.pgd_eps * min(done / _RADIUS_RAMP, 1)
            pictures = pgd(pictures, loss, radius, recipe.pgd_steps)
        return loss(pictures)

    optimise(trainable(classifier), loss_of, images, recipe, progress)


def accuracy(classifier: Classifier, images: Images, labels: NDArray[np.int64]) -> float:
    batches = np.array_split(images, -(-len(images) // 64))
    answers = torch.cat([logits_of(classifier, as_pictures(batch)).argmax(1) for batch in batches])
    return float((answers.numpy() == labels).mean())
