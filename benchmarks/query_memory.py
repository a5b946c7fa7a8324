"""Resident memory after 10,000 and 100,000 queries on one image, for the attacks named, or all.

The engine is the real one. The victim is a linear function in this process, which no attack can
fool within ε, and the image is small, since a leak costs as much a query at any size.
"""

import gc
import sys

import numpy as np
import psutil

from blackrange_attacker.attacks.ball import Ball
from blackrange_attacker.attacks.definition import Attack, Conditions
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget, Task
from blackrange_attacker.attacks.registry import all_attacks, find_attack
from blackrange_attacker.engine.engine import Engine
from blackrange_attacker.engine.trial import Trial
from blackrange_shared.feedback import TOP_1, TopK

SHAPE = (32, 32, 3)
MARKS = (10_000, 100_000)


class Victim:
    """Class 1 needs an L∞ change of 20 grey levels. It notes the memory in use at each mark."""

    def __init__(self) -> None:
        self.weights = np.random.default_rng(0).normal(size=SHAPE).astype(np.float32)
        self.queries, self.megabytes = 0, []

    def ask(self, images):
        return [self._answer(image) for image in images]

    def _answer(self, image):
        self.queries += 1
        if self.queries in MARKS:
            gc.collect()
            self.megabytes.append(psutil.Process().memory_info().rss / 1e6)
        lead = float(np.vdot(image - np.float32(128), self.weights) / abs(self.weights).sum()) - 20
        return TopK(np.array([int(lead > 0)]), np.array([1 / (1 + np.exp(-abs(lead) / 10))]))

    def largest_batch(self):
        return 32

    def quota_left(self):
        return None

    def stop_retrying(self):
        pass


def megabytes(attack: Attack) -> list[float]:
    victim, goal, norm = Victim(), attack.goals[0], attack.norms[-1]
    ball = Ball(np.full(SHAPE, 128, np.uint8), 8 if norm == "linf" else 400, norm, True)
    start = np.where(victim.weights > 0, 228, 100).astype(np.uint8)
    task = Task(
        ball, Goal(0, 1 if goal == "targeted" else None), TOP_1, 2, Budget(MARKS[-1]), [start]
    )
    method = attack.build({}, Conditions(goal, norm, TOP_1, True))
    trial = Trial("image", task, lambda: method.search(task, np.random.default_rng(0)))
    list(Engine(victim, images_in_flight=1, batch=32, overlap=False).run(iter([trial])))
    return victim.megabytes


def main() -> None:
    print(f"MB at {MARKS[0]:,} and {MARKS[1]:,} queries")
    for attack in map(find_attack, sys.argv[1:] or all_attacks()):
        if not attack.uses_surrogates and attack.name != "bayesopt":
            print(f"{attack.name:12}", *(f"{mb:6.1f}" for mb in megabytes(attack)), flush=True)


if __name__ == "__main__":
    main()
