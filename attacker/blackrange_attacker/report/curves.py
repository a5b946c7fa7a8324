"""Success against each kind of cost, within one threat model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from blackrange_attacker.report.comparisons import Comparison
from blackrange_attacker.report.contenders import Contender
from blackrange_attacker.report.intervals import Floats, share_band

MOST_LINES = 7
_MOST_BASELINES = 2
_STEPS = 80


@dataclass(frozen=True)
class Line:
    label: str
    # Which colour and dashes it has. A baseline from another threat model is grey.
    style: int
    is_baseline: bool
    x: Floats
    success: Floats
    low: Floats
    high: Floats
    shape: Literal["steps", "points"]


@dataclass(frozen=True)
class Chart:
    name: str
    axis: str
    lines: list[Line]
    # Where the axis' own would not do.
    ticks: dict[float, str] = field(default_factory=dict)


# Places on the axis, and each image's success there.
_Curve = tuple[Floats, Floats] | None


def styles(comparison: Comparison) -> dict[Contender, int]:
    """For those that are drawn. In the order of their names, so that colours seldom change."""
    drawn = sorted(comparison.ranked[:MOST_LINES], key=lambda contender: contender.label)
    return {contender: style for style, contender in enumerate(drawn)}


def charts_of(comparison: Comparison) -> list[Chart]:
    threat, style = comparison.threat, styles(comparison)
    drawn = [(each, each.label, style[each], False) for each in comparison.ranked[:MOST_LINES]]
    for index, baseline in enumerate(comparison.baselines[:_MOST_BASELINES] if drawn else []):
        label = f"{baseline.contender.label} ({baseline.home.name}, has less)"
        drawn.append((baseline.contender, label, index, True))
    asking = [contender for contender, *_ in drawn if not contender.is_transfer]
    queries = _grid([each.queries for each in asking], asking, "queries", threat.queries)
    seconds = _grid([each.seconds for each in asking], asking, "seconds", threat.seconds)
    queries = np.unique(np.ceil(queries - 1e-9))

    def chart(name: str, axis: str, curve: Callable[[Contender], _Curve]) -> Chart:
        lines = [
            Line(*look, found[0], *share_band(found[1]), "points" if each.is_transfer else "steps")
            for each, *look in drawn  # type: ignore[arg-type]
            if (found := curve(each))
        ]
        return Chart(name, axis, lines)

    def by_queries(each: Contender) -> _Curve:
        return None if each.is_transfer else _reached(each, each.queries, queries)

    def by_seconds(each: Contender) -> _Curve:
        if each.is_transfer:
            return _at_marks(each, "seconds")
        return _reached(each, each.seconds, seconds)

    unit = "grey levels of 255" if threat.aim.norm == "linf" else "L2, pixels from 0 to 1"
    charts = [
        chart("queries", "Queries an image", by_queries),
        chart("iterations", "Iterations", lambda each: _at_marks(each, "iterations")),
        chart("seconds", "Local seconds an image", by_seconds),
        chart("eps", f"ε ({unit}), at the whole budget", _by_distance),
    ]
    return [each for each in charts if any(not line.is_baseline for line in each.lines)]


def fooled_at_marks(contender: Contender) -> tuple[list[float], Floats]:
    """The budgets at which all its trials have a checkpoint, and each image's success there."""
    marks, fooled = _at_common_marks(contender, "fooled")
    return marks, contender.by_image(fooled)


def _at_common_marks(contender: Contender, name: str) -> tuple[list[float], Floats]:
    rows = [{m.budget: getattr(m, name) for m in each.marks} for each in contender.outcomes]
    # A trial that crashed has none, and has fooled nobody.
    marks = sorted(set.intersection(*[set(row) for row in rows if row] or [set()]))
    return marks, np.array([[row.get(mark, 0) for mark in marks] for row in rows], float)


def _at_marks(contender: Contender, cost: str) -> _Curve:
    if not contender.is_transfer:
        return None
    marks, fooled = fooled_at_marks(contender)
    if marks:
        places = _at_common_marks(contender, cost)[1].mean(axis=0)
    else:
        places = np.array([contender.mean(cost)])
        fooled = contender.by_image(np.isfinite(contender.queries))[:, None]
    return (places[places > 0], fooled[:, places > 0]) if (places > 0).any() else None


def _reached(contender: Contender, costs: Floats, grid: Floats) -> _Curve:
    return grid, contender.by_image(costs[:, None] <= grid * (1 + 1e-6))


def _by_distance(contender: Contender) -> _Curve:
    """Known under ε only for a run that went on shrinking, and over it only for failures."""
    aim, distances = contender.threat.aim, contender.column("distance")
    won = np.isfinite(contender.queries)
    distances[~won & (distances <= aim.eps)] = np.inf
    found = distances[np.isfinite(distances) & (distances > 0)]
    if contender.is_transfer or not len(found):
        return None
    least = min(found.min(), aim.eps) if contender.run.past_eps else aim.eps
    most = max(min(found.max(), 8 * aim.eps), aim.eps)
    if most < 1.01 * least:
        return None
    grid = np.union1d(np.geomspace(least, most, _STEPS), [aim.eps])
    _, shares = _reached(contender, distances, grid) or (grid, grid)
    return grid * (255 if aim.norm == "linf" else 1), shares


def _grid(
    costs: Sequence[Floats], contenders: Sequence[Contender], spent: str, budget: float | None
) -> Floats:
    if not contenders:
        return np.array([])
    found = np.concatenate(costs)
    found = found[np.isfinite(found) & (found > 0)]
    most = budget or max(max(each.column(spent).max() for each in contenders), 1e-3)
    least = 1 if spent == "queries" else min(found.min(initial=most), most / 10)
    # With few images, each step is drawn where it is.
    steps = found[found <= most] if len(found) <= 4 * _STEPS else []
    return np.union1d(np.geomspace(least, max(most, 2 * least), _STEPS), steps)
