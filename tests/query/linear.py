"""A two-class linear victim whose nearest adversarial picture is known in closed form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blackrange_attacker.attacks.definition import Conditions
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.attacks.registry import all_attacks
from tests.support.kit import FunctionOracle, drive, pictures, task_for

QUERY_ATTACKS = {
    name: attack
    for name, attack in all_attacks().items()
    if attack.family not in ("transfer", "hybrid")
}
FORMS = [
    (name, goal, norm)
    for name, attack in QUERY_ATTACKS.items()
    for goal in attack.goals
    for norm in attack.norms
]


@dataclass
class Plane:
    """Class 1 begins 12.5 grey levels from the original in L∞, where no pixel clips."""

    size: tuple[int, int] = (6, 6)
    steepness: float = 3

    @cached_property
    def original(self):
        return pictures(1, self.size)[0]

    @cached_property
    def weights(self):
        return np.random.default_rng(1).normal(size=self.original.shape)

    @property
    def start(self):
        noise = np.random.default_rng(2).normal(0, 45, self.original.shape)
        return (self.original + 25 * np.sign(self.weights) + noise).clip(0, 255).astype(np.uint8)

    def nearest(self, norm):
        margin = 12.5 * abs(self.weights).sum()
        return 12.5 if norm == "linf" else margin / np.linalg.norm(self.weights)

    def logits(self, images):
        levels = images if images.dtype == np.uint8 else 255 * images
        progress = np.tensordot(levels.astype(float) - self.original, self.weights, 3)
        lead = self.steepness * (progress / (12.5 * abs(self.weights).sum()) - 1)
        return np.stack([np.zeros_like(lead), lead], axis=1)

    def attack(
        self,
        form,
        eps,
        queries,
        *,
        integer=True,
        level=None,
        logits=None,
        seed=0,
        set_=None,
        **more,
    ):
        name, goal, norm = form
        attack = QUERY_ATTACKS[name]
        level = level or attack.least_feedback(goal)
        targeted = goal == "targeted"
        more.setdefault("starts", [self.start] if targeted else [])
        task = task_for(
            self.original,
            Goal(0, 1 if targeted else None),
            Budget(queries),
            eps=int(eps) if integer and norm == "linf" else eps,
            norm=norm,
            integer=integer,
            level=level,
            **more,
        )
        method = attack.build(set_ or {}, Conditions(goal, norm, level, integer))
        oracle = FunctionOracle(logits or self.logits, level)
        trial = drive(method.search, task, oracle, seed=seed, batch=64)
        assert not trial.crashed, trial.reason
        assert trial.queries == sum(oracle.batches) <= queries
        return trial
