"""Against AAA (Chen et al., 2022), whose scores slope the wrong way within each interval of the
margin between the best two classes."""

import math
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from blackrange_attacker.attacks.adaptive.between import Start, asking_through
from blackrange_attacker.attacks.parts.parameters import Size
from blackrange_attacker.attacks.protocol import Search, Steps, Task
from blackrange_shared.feedback import Feedback, HardLabel
from blackrange_shared.pictures import Pixels


def mirror(start: Start, task: Task, rng: np.random.Generator, *, interval: Size = 6) -> Search:
    """Go the opposite way. The paper's attacker reverses the whole loss, and so stops at the end of
    each interval. This one reverses it within each, which keeps the steps between them."""

    def ask(images: Iterable[Pixels]) -> Steps[list[Feedback]]:
        return [mirrored(answer, interval) for answer in (yield images)]

    return asking_through(ask, start(task, rng))


def both_ways(start: Start, task: Task, rng: np.random.Generator, *, interval: Size = 6) -> Search:
    """For when it is not known which way the scores point: a plain search and a mirrored one take
    turns. The paper's attacker turns one search round when it stalls, which undoes its progress."""
    plain_rng, mirrored_rng = rng.spawn(2)
    with (
        closing(start(task, plain_rng)) as plain,
        closing(mirror(start, task, mirrored_rng, interval=interval)) as opposite,
    ):
        turns: deque[tuple[Search, Any]] = deque([(plain, None), (opposite, None)])
        reason = None
        while turns:
            search, answer = turns.popleft()
            try:
                request = search.send(answer)
            except StopIteration as stop:
                reason = stop.value
            else:
                turns.append((search, (yield request)))
    return reason


def mirrored(answer: Feedback, interval: float) -> Feedback:
    """The answer with its margin reflected about the middle of its interval. The label stays."""
    if isinstance(answer, HardLabel) or answer.refused:
        return answer
    scores = answer.probabilities
    if len(scores) == 1:  # which hides the margin, and so where its interval ends
        return replace(answer, probabilities=1 - scores)
    runner_up, best = np.partition(scores, -2)[-2:]
    if runner_up <= 0:
        return answer
    margin = math.log(best) - math.log(runner_up)
    reflected = math.exp(math.log(runner_up) + (2 * (margin // interval) + 1) * interval - margin)
    scores = scores.copy()
    scores[place := scores.argmax()] = 0
    # 1 - best is the others' sum, but is lost to rounding when it is small.
    others = max(scores.sum(), 1 - best)
    scores[place] = reflected
    return replace(answer, probabilities=scores / (others + reflected))
