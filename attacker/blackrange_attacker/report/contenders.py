"""One attack with one setting of its parameters in one threat model: a row of a table."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from blackrange_attacker.report import intervals
from blackrange_attacker.report.intervals import Estimate, Floats
from blackrange_attacker.report.loading import Ending, Outcome, Source
from blackrange_attacker.report.threats import Threat
from blackrange_attacker.runs.records import Run
from blackrange_shared.feedback import HARD_LABEL, NONE, Level


@dataclass(frozen=True)
class Marks:
    """A transfer attack at smaller budgets: its mean costs, and each image's success."""

    budgets: list[float]
    iterations: Floats
    seconds: Floats
    fooled: Floats


@dataclass(frozen=True, eq=False)
class Contender:
    """Its trials may span seeds and folders. Each image has the same weight, and counts once."""

    label: str
    threat: Threat
    # The last is the one that a repeat would start from.
    sources: list[Source]
    outcomes: list[Outcome]
    # Runs of which a later one repeated every image and seed, or that a finished one replaces.
    replaced: list[Source]

    @property
    def run(self) -> Run:
        return self.sources[-1].run

    @property
    def method(self) -> str:
        """What stays the same when an attack moves to another threat model."""
        return method_of(self.run)

    @property
    def finished(self) -> bool:
        return self.run.finished

    @property
    def is_ranked(self) -> bool:
        """The images that an unfinished run has done are its easier ones."""
        return self.finished and bool(self.outcomes)

    @property
    def is_transfer(self) -> bool:
        return self.run.family == "transfer"

    @property
    def contended(self) -> bool:
        return any(source.contended for source in self.sources)

    @property
    def machines(self) -> set[str]:
        return set().union(*(source.machines for source in self.sources))

    @property
    def seeds(self) -> list[int]:
        return sorted({source.run.seed for source in self.sources})

    @property
    def feedback_used(self) -> Level:
        run, given = self.run, self.threat.means.feedback
        if self.one_off_queries or run.family in ("score", "hybrid"):
            return given
        if run.family == "top-k":
            return given if given.kind == "top-k" else run.least_feedback
        return NONE if self.is_transfer else HARD_LABEL

    @property
    def uses_data(self) -> bool:
        return bool(self.run.data and self.run.learning)

    @property
    def one_off_queries(self) -> float:
        return float(np.mean([source.run.totals.one_off_queries for source in self.sources]))

    @property
    def one_off_seconds(self) -> float:
        return float(np.mean([source.run.totals.one_off_seconds for source in self.sources]))

    @property
    def rate_limit(self) -> float | None:
        return self.run.sittings[-1].rate if self.run.sittings else None

    @property
    def price(self) -> float | None:
        return self.run.sittings[-1].price if self.run.sittings else None

    @cached_property
    def endings(self) -> Counter[Ending]:
        return Counter(outcome.ending for outcome in self.outcomes)

    @cached_property
    def image_of(self) -> NDArray[np.intp]:
        """For each trial, the number of its image."""
        numbers: dict[object, int] = {}
        return np.array([numbers.setdefault(o.image, len(numbers)) for o in self.outcomes], np.intp)

    @cached_property
    def images(self) -> int:
        return len(np.bincount(self.image_of))

    @cached_property
    def tasks(self) -> NDArray[np.uint64]:
        """For each trial, a hash of its image, its target and which repeat of the two it is."""
        repeats: Counter[object] = Counter()
        hashes = []
        for outcome in self.outcomes:
            repeats[task := (outcome.image, outcome.target)] += 1
            hashes.append(xxhash.xxh3_64_intdigest(ascii((task, repeats[task])).encode()))
        return np.array(hashes, np.uint64)

    def column(self, field: str) -> Floats:
        return np.array([getattr(outcome, field) for outcome in self.outcomes], float)

    @cached_property
    def queries(self) -> Floats:
        return self.column("queries_to_success")

    @cached_property
    def seconds(self) -> Floats:
        return self.column("seconds_to_success")

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(1 / np.bincount(self.image_of)[self.image_of], float)

    def by_image(self, values: NDArray[Any]) -> Floats:
        """Each image's mean over its trials. `values` has a row for each trial."""
        sums = np.zeros((self.images, *values.shape[1:]))
        np.add.at(sums, self.image_of, values.astype(float))
        means: Floats = (sums.T / np.bincount(self.image_of)).T
        return means

    def mean(self, field: str) -> float:
        return float(self.by_image(self.column(field)).mean())

    def spent(self, cost: str) -> float:
        """The mean queries or seconds up to success, or to the end of a failure."""
        until = np.minimum(self.column(cost), self.column(f"{cost}_to_success"))
        return float(self.by_image(until).mean())

    @cached_property
    def success(self) -> Estimate:
        return intervals.bounded_mean(self.by_image(np.isfinite(self.queries)))

    @cached_property
    def median_queries(self) -> Estimate:
        return intervals.median(self.queries, self.weights)

    @cached_property
    def median_seconds(self) -> Estimate:
        return intervals.median(self.seconds, self.weights)

    @cached_property
    def mean_queries(self) -> Estimate:
        """A failure counts as the whole budget, so that running out of time earns nothing.

        With no query budget it counts as what it spent, and there are no limits.
        """
        if budget := self.threat.queries:
            return intervals.bounded_mean(self.by_image(self.queries.clip(max=budget)), 0, budget)
        return Estimate(self.spent("queries"), 0, math.inf)

    @cached_property
    def marks(self) -> Marks:
        """The checkpoints that all its trials have. One that crashed has none, and fools nobody."""
        rows = [outcome.marks for outcome in self.outcomes]
        budgets = sorted(set.intersection(*[set(row) for row in rows if row] or [set()]))
        table = [[row.get(budget, (0, 0, 0)) for budget in budgets] for row in rows]
        means = self.by_image(np.array(table, float).reshape(len(rows), len(budgets), 3))
        return Marks(budgets, means[..., 0].mean(axis=0), means[..., 1].mean(axis=0), means[..., 2])

    def cut_to(self, queries: int | None, seconds: float | None) -> Self:
        """As if it had been stopped at a smaller budget."""
        most_queries, most_seconds = queries or math.inf, seconds or math.inf

        def cut(outcome: Outcome) -> Outcome:
            over_queries = min(outcome.queries, outcome.queries_to_success) > most_queries
            if (
                not over_queries
                and min(outcome.seconds, outcome.seconds_to_success) <= most_seconds
            ):
                return outcome
            share = min(
                most_queries / (outcome.queries or 1), most_seconds / (outcome.seconds or 1)
            )
            spent = round(outcome.queries * share)
            return outcome._replace(
                ending="out of queries" if spent >= most_queries else "out of time",
                queries=spent,
                seconds=outcome.seconds * share,
                queries_to_success=math.inf,
                seconds_to_success=math.inf,
            )

        threat = replace(self.threat, queries=queries, seconds=seconds)
        outcomes = self.outcomes if self.is_transfer else list(map(cut, self.outcomes))
        return replace(self, threat=threat, outcomes=outcomes)


def method_of(run: Run) -> str:
    attack = "auto" if run.choice else run.attack
    helps = [run.learning.method] if run.learning and run.learning.method != attack else []
    return f"{attack} [{', '.join(helps + run.adapt)}]" if helps or run.adapt else attack
