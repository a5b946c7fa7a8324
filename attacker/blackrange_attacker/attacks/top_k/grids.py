"""Ever finer grids of cells, and what to try in them."""

from collections.abc import Iterator
from itertools import chain, cycle, pairwise

import numpy as np

from blackrange_attacker.attacks.parts.squares import Window
from blackrange_attacker.attacks.top_k.gain_model import GainModel, Proposal

# Each grid's fineness against the first. The later ones come round again and again.
_FIRST_GRIDS, _LATER_GRIDS = (1, 1.43, 2, 2.86), (4, 2.3, 3.3)


def grids(
    model: GainModel, shape: tuple[int, ...], first: int, tries: int, rng: np.random.Generator
) -> Iterator[tuple[list[Window], Iterator[Proposal]]]:
    """Each grid's cells, and `tries` proposals a cell. Record each before taking the next."""
    for fineness in chain(_FIRST_GRIDS, cycle(_LATER_GRIDS)):
        rows, columns = (
            list(pairwise(np.linspace(0, side, min(round(first * fineness), side) + 1, dtype=int)))
            for side in shape[:2]
        )
        windows = [(slice(*row), slice(*column)) for row in rows for column in columns]
        centres = np.add.outer(np.mean(rows, 1) / shape[0], 1j * np.mean(columns, 1) / shape[1])
        model.use_grid(centres.ravel().astype(np.complex64))
        at_once = max(len(windows) // 8, 1)
        rounds = (model.propose(at_once, rng) for _ in range(tries * len(windows) // at_once))
        yield windows, chain.from_iterable(rounds)
