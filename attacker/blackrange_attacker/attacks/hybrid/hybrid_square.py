"""Hybrid-Square: transfer first, then Square on the images that did not transfer."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import PositiveInt

from blackrange_attacker.attacks.definition import Conditions, Method, Overrides, keyword_parameters
from blackrange_attacker.attacks.hybrid.warm_start import warm_start
from blackrange_attacker.attacks.parts.parameters import Area
from blackrange_attacker.attacks.protocol import Budget, Search, Task
from blackrange_attacker.attacks.registry import find_attack, require_suitable
from blackrange_attacker.attacks.scores.square import square_from
from blackrange_shared.feedback import NONE

_STAGE_PREFIX = "transfer."


def hybrid_square(
    first_stage: Method,
    task: Task,
    rng: np.random.Generator,
    *,
    transfer: str = "mi-fgsm",
    start_area: Area | None = None,
    transfer_iterations: PositiveInt | None = None,
) -> Search:
    """Suya et al., 2024, section VI-B. Square searches the original's ball, not the candidate's.

    The transfer stage takes `transfer_iterations` or else the run's `--iterations`, and by default
    the paper's 10, or 40 when targeted. `transfer.NAME` sets a parameter of that stage.
    """
    default = 10 if task.goal.target is None else 40
    given = [limit for limit in (transfer_iterations, task.budget.iterations) if limit]
    iterations = min(given, default=default)
    stage_task = replace(task, budget=Budget(iterations=iterations))
    start = yield from warm_start(first_stage.search(stage_task, rng), task, iterations)
    return (yield from square_from(start, task, rng, start_area))


def build(overrides: Overrides, conditions: Conditions) -> Method:
    staged = {name for name in overrides if name.startswith(_STAGE_PREFIX)}
    own = keyword_parameters(hybrid_square, {n: overrides[n] for n in overrides.keys() - staged})
    transfer = find_attack(own["transfer"])
    require_suitable(transfer, conditions.goal, conditions.norm, NONE)
    first_stage = transfer.build(
        {name.removeprefix(_STAGE_PREFIX): overrides[name] for name in staged}, conditions
    )
    recorded = {_STAGE_PREFIX + name: value for name, value in first_stage.parameters.items()}
    return Method(partial(hybrid_square, first_stage, **own), own | recorded, first_stage.prepare)
