"""The referee: it screens images and judges results. Attacks never see it or its answers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.victim.client import Client
from blackrange_shared.feedback import HARD_LABEL, HardLabel
from blackrange_shared.pictures import Pixels

# A random victim gives lucky answers, so a success has to hold in most of several fresh ones.
CONFIRMATIONS = 5
_BATCH = 32


@dataclass(frozen=True)
class Verdict:
    rate: float
    usual_label: int

    @property
    def holds(self) -> bool:
        return self.rate > 0.5


class Referee:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.seconds = 0.0

    def labels(self, model: str, images: Sequence[Pixels]) -> list[int]:
        started = time.perf_counter()
        labels: list[int] = []
        while len(labels) < len(images):
            size = min(self.client.largest_batch(images[0].nbytes), _BATCH)
            answers = self.client.ask(model, HARD_LABEL, images[len(labels) : len(labels) + size])
            labels += (answer.label for answer in answers)
        self.seconds += time.perf_counter() - started
        return labels

    def fooled(self, model: str, images: Sequence[Pixels], goal: Goal) -> list[bool]:
        return [goal.met(HardLabel(label)) for label in self.labels(model, images)]

    def confirm(self, model: str, image: Pixels, goal: Goal) -> Verdict:
        labels = self.labels(model, [image] * CONFIRMATIONS)
        rate = sum(goal.met(HardLabel(label)) for label in labels) / CONFIRMATIONS
        return Verdict(rate, mode(labels))
