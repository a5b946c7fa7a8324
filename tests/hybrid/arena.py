"""Hybrids against the linear victim, through the real engine."""

from functools import cache

import numpy as np
import torch

from blackrange_attacker.attacks.definition import Conditions
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.attacks.registry import find_attack
from tests.support import models
from tests.support.kit import FunctionOracle, drive, linear_logits, pictures, task_for
from tests.transfer.bench import ensemble_of

# From the first one, the nearest other class is 1.4 grey levels away, and its target 3.3.
IMAGES = pictures(46)[6:]
LABELS = linear_logits(IMAGES).argmax(1)
# A linear surrogate knows nothing of a picture that has been moved.
WHOLE = {"views": "none"}


def relative(likeness, seed=1):
    """A linear model whose weights have this correlation with the victim's."""
    classifier = models.linear()
    weight = classifier.network[1].weight
    noise = 0.5 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(seed))
    weight.copy_(likeness * weight + (1 - likeness**2) ** 0.5 * noise)
    return classifier


@cache
def surrogates(*likenesses):
    return ensemble_of(*(relative(each, seed) for seed, each in enumerate(likenesses)))


def goal_of(image, targeted):
    label = int(LABELS[image])
    return Goal(label, int(next(o for o in LABELS[::-1] if o != label)) if targeted else None)


def nearest(image, targeted, norm):
    """No adversarial picture is nearer. Untargeted, one lies exactly there."""
    goal, logits = goal_of(image, targeted), linear_logits(IMAGES[image : image + 1])[0]
    gaps = (models.linear_weights() - models.linear_weights()[goal.label]).reshape(10, -1)
    slopes = np.linalg.norm(gaps, 1 if norm == "linf" else 2, axis=1)
    others = [goal.target] if targeted else [each for each in range(10) if each != goal.label]
    return min(255 * (logits[goal.label] - logits[each]) / slopes[each] for each in others)


def method_of(name, level, targeted, norm="linf", settings=None, integer=True):
    kind = "targeted" if targeted else "untargeted"
    return find_attack(name).build(settings or {}, Conditions(kind, norm, level, integer))


def attack(
    name,
    level,
    eps,
    budget,
    *,
    targeted=False,
    norm="linf",
    settings=None,
    image=0,
    ensemble=None,
    method=None,
    logits=linear_logits,
    integer=True,
    **more,
):
    """The ended trial, and the pictures that it sent."""
    ensemble, sent, goal = ensemble or surrogates(0.8, 0.8), [], goal_of(image, targeted)
    if method is None:
        method = method_of(name, level, targeted, norm, settings, integer)
        if method.prepare:
            method.prepare(ensemble)

    def victim(images):
        sent.extend(images)
        return logits(images)

    if targeted and find_attack(name).under(level).needs_start:
        more.setdefault("starts", list(IMAGES[goal.target == LABELS][:1]))
    budget = budget if isinstance(budget, Budget) else Budget(budget)
    task = task_for(
        IMAGES[image], goal, budget, eps=eps, norm=norm, level=level, integer=integer, **more
    )
    trial = drive(method.search, task, FunctionOracle(victim, level), surrogates=ensemble)
    assert not trial.crashed, trial.reason
    assert trial.queries == len(sent) <= budget.queries
    return trial, np.array(sent)


def cost(*arguments, **options):
    trial, _ = attack(*arguments, **options)
    return trial.evidence.success[0] if trial.evidence.success else trial.task.budget.queries
