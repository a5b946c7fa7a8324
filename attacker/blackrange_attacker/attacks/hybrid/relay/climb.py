"""The query stage of `relay`: nudge the votes, and keep what the victim likes."""

import numpy as np

from blackrange_attacker.attacks.hybrid.relay.footing import Footing
from blackrange_attacker.attacks.hybrid.relay.scout import Scout
from blackrange_attacker.attacks.parts.rounding import Floats
from blackrange_attacker.attacks.parts.squares import Window
from blackrange_attacker.attacks.protocol import Search, Steps
from blackrange_attacker.attacks.top_k.gain_model import GainModel
from blackrange_attacker.attacks.top_k.gratings import PATTERNS
from blackrange_attacker.attacks.top_k.grids import grids

_WHOLE: Window = (slice(None), slice(None))
_TRIES_A_CELL = 3
# Neither kind of move is ever dropped, since which one pays changes along the way.
_LEAST_CHANCE = 0.04


def climb(
    footing: Footing, scout: Scout, rng: np.random.Generator, *, paint: float, grid: int
) -> Search:
    """Two kinds of move share the queries, by what each has lately gained for one.

    One follows a surrogate's gradient over the whole picture. The other adds one of `squeeze`'s
    gratings to one cell, in place of the grating that this grid has put there.
    """
    model, shape = GainModel(), footing.task.original.shape
    follower, painting = _Follower(footing, scout), _Yield(0.03)
    for windows, proposals in grids(model, shape, grid, _TRIES_A_CELL, rng):
        painted = np.zeros(shape, np.float32)
        for proposal in proposals:
            while scout.is_able and rng.random() < follower.record.chance_against(painting):
                yield from follower.step()
            window = windows[proposal.cell]
            high = PATTERNS[proposal.pattern].draw(*painted[window].shape[:2], rng)
            grating = np.where(high, np.float32(paint), np.float32(-paint))
            gain = yield from _nudge(footing, window, grating - painted[window])
            model.record(proposal, gain)
            painting.add(gain)
            if _is_kept(gain):
                painted[window] = grating
    return None


def _is_kept(gain: float | None) -> bool:
    return gain is not None and gain >= 0


def _nudge(footing: Footing, window: Window, change: Floats) -> Steps[float | None]:
    votes = footing.sketch.votes
    before = votes[window].copy()
    votes[window] += change
    if not _is_kept(gain := (yield from footing.judge())):
        votes[window] = before
    return gain


class _Yield:
    """A fading mean of what a kind of move has gained for a query."""

    def __init__(self, fading: float) -> None:
        self._fading, self._gain, self._tries = fading, 0.0, 0.0

    @property
    def mean(self) -> float:
        return self._gain / max(self._tries, 1) + 1e-12

    def add(self, gain: float | None) -> None:
        self._gain = (1 - self._fading) * self._gain + max(gain or 0, 0)
        self._tries = (1 - self._fading) * self._tries + 1

    def chance_against(self, other: "_Yield") -> float:
        if min(self._tries, other._tries) < 4:
            return 0.5
        chance = 1 / (1 + (other.mean / self.mean) ** 2)
        return min(max(chance, _LEAST_CHANCE), 1 - _LEAST_CHANCE)


class _Follower:
    """Tries a surrogate's direction forwards and then backwards, with a step that adapts."""

    def __init__(self, footing: Footing, scout: Scout) -> None:
        self._footing, self._scout, self._step = footing, scout, 0.04
        self.record = _Yield(0.06)

    def step(self) -> Steps[None]:
        footing = self._footing
        self._scout.hear(footing.answer)
        direction = yield from self._scout.direction(footing.sketch.picture(footing.radius))
        for step in (self._step, -self._step):
            self.record.add(gain := (yield from _nudge(footing, _WHOLE, step * direction)))
            if _is_kept(gain):
                self._step = min(self._step * 1.2, 1)
                return
        self._step = max(self._step * 0.85, 0.005)
