"""Finds run folders, and keeps of each image what a report needs."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Result, Run
from blackrange_shared.errors import UsageError

Ending = Literal[
    "success", "out of queries", "out of time", "not transferred", "gave up", "crashed"
]


class Outcome(NamedTuple):
    """One attack on one image."""

    # The id, the file's hash and the label: two folders may hold other images of the same name.
    image: tuple[str, str | None, int | None]
    target: int | None
    ending: Ending
    # What was spent, and the cost up to success, which is infinite for a failure.
    queries: int
    seconds: float
    iterations: int
    queries_to_success: float
    seconds_to_success: float
    distance: float
    seen_as: int | None
    fooled: dict[str, bool]
    # A transfer attack's checkpoints, by budget: iterations, seconds, and whether it fooled.
    marks: dict[float, tuple[int, float, bool]]


@dataclass(frozen=True, eq=False)
class Source:
    """A run folder, read."""

    path: Path
    run: Run
    outcomes: list[Outcome]
    skipped: int
    unreadable: int

    @cached_property
    def contended(self) -> bool:
        return any(sitting.contended for sitting in self.run.sittings)

    @property
    def machines(self) -> set[str]:
        found = (sitting.hardware for sitting in self.run.sittings)
        return {
            f"{each.get('processor')}, {each.get('cores')} cores"
            + (f", {each['gpu']}" if "gpu" in each else "")
            for each in found
        }


def load(folders: Iterable[Path | str]) -> list[Source]:
    paths: dict[Path, Path] = {}
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        if not (found := list(_run_folders(folder))):
            raise UsageError(f"{folder} is no run folder, and holds none: there is no run.json.")
        for path in found:
            paths.setdefault(path.resolve(), path)
    if not paths:
        raise UsageError("Give at least one run folder.")
    return [_read(path) for path in paths.values()]


def _run_folders(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, children, files in os.walk(root, followlinks=True):
        if (place := Path(folder).resolve()) in seen:  # a loop of links
            children.clear()
        elif "run.json" in files:
            children.clear()
            yield Path(folder)
        seen.add(place)
        children[:] = sorted(name for name in children if not name.startswith("."))


def _read(path: Path) -> Source:
    folder = RunFolder(path)
    run, outcomes, left_out = folder.run(), [], Counter[str]()
    for result in folder.results():
        if result.status in ("success", "failure") or result.crashed:
            outcomes.append(_outcome(result, run))
        else:
            left_out[result.status] += 1
    if run.finished and run.summary and run.summary.success.of != len(outcomes):
        raise UsageError(
            f"{path} is damaged: run.json counts {run.summary.success.of} attacked images, "
            f"and results.jsonl has {len(outcomes)}."
        )
    return Source(path, run, outcomes, left_out["skipped"], left_out["error"])


def _outcome(result: Result, run: Run) -> Outcome:
    won, victim = result.status == "success", run.victim.name
    return Outcome(
        (result.id, result.digest, result.label),
        result.target,
        _ending(result, run),
        result.queries,
        result.local_seconds,
        result.iterations,
        (result.queries_to_success or 0) if won else math.inf,
        (result.seconds_to_success or 0) if won else math.inf,
        math.inf if result.distance is None else result.distance,
        result.adversarial_label,
        result.fooled,
        {c.mark: (c.iterations, c.local_seconds, c.fooled[victim]) for c in result.checkpoints},
    )


def _ending(result: Result, run: Run) -> Ending:
    budget = run.threat_model.budget
    if result.status == "success":
        return "success"
    if result.crashed:
        return "crashed"
    if run.family == "transfer":
        return "not transferred"
    if budget.queries is not None and result.queries >= budget.queries:
        return "out of queries"
    if budget.seconds is not None and result.local_seconds >= budget.seconds:
        return "out of time"
    return "gave up"
