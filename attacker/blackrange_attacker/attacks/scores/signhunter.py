"""SignHunter: flip ever smaller blocks of signs, and keep the flips that help."""

import numpy as np

from blackrange_attacker.attacks.parts.blocks import halving_blocks
from blackrange_attacker.attacks.parts.starts import head_signs, opening
from blackrange_attacker.attacks.protocol import Search, Task


def signhunter(task: Task, rng: np.random.Generator) -> Search:
    """Al-Dujaili and O'Reilly, 2020. A flip that ties is kept, as in the paper."""
    ball, shape = task.ball, task.original.shape
    first, answer = yield from opening(task, lambda: ball.upper)
    picture, best_gain = first.flatten(), task.goal.gain(answer)
    opposite = np.where(head_signs(task) > 0, ball.lower, ball.upper).ravel()
    for block in halving_blocks(shape):
        before = picture[block]
        picture[block] = opposite[block]
        gain = task.goal.gain((yield picture.reshape(shape)))
        if gain >= best_gain:
            best_gain, opposite[block] = gain, before
        else:
            picture[block] = before
    return None
