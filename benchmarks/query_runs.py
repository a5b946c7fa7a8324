"""What the query benchmarks share: a served victim, its images, and runs that resume."""

import argparse
import csv
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks import common
from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Result
from blackrange_attacker.runs.run import run_attack
from blackrange_attacker.runs.settings import Settings
from blackrange_attacker.runs.summary import censored_median
from blackrange_attacker.victim.access import Access
from blackrange_attacker.victim.local import local_victim

_CONFIG = '[keys]\nfloat32 = { feedback = "full-vector", float32 = true }\n'


def parser(description: str | None) -> argparse.ArgumentParser:
    options = common.parser(description)
    options.add_argument("--out", type=Path, default=Path("runs/query"), help="runs resume here")
    return options


@dataclass
class Bench:
    """One victim, and the first `count` images from row `offset` on that it gets right."""

    model: str
    count: int
    offset: int
    nips: Path
    out: Path
    access: Access
    seed: int

    def run(self, name: str, *, float32: bool = False, **settings: Any) -> list[Result]:
        access = self.access.model_copy(update={"key_name": "float32" if float32 else None})
        results = self._results(
            name, access, {"labels": self._labels, "seed": self.seed} | settings
        )
        return [result for result in results if result.status != "skipped"]

    @cached_property
    def _labels(self) -> Path:
        screening = {
            "attack": "rays",
            "eps": "1/255",
            "queries": 1,
            "labels": self.nips / "images.csv",
            "offset": self.offset,
            "limit": 2 * self.count,
        }
        results = {result.id: result for result in self._results("screen", self.access, screening)}
        with (self.nips / "images.csv").open(encoding="utf-8") as rows:
            ordered = [results.get(row["ImageId"]) for row in csv.DictReader(rows)]
        right = [result for result in ordered if result and result.status != "skipped"]
        path = self.out / "labels.csv"
        lines = [f"{result.file},{result.label}\n" for result in right[: self.count]]
        path.write_text("image,label\n" + "".join(lines))
        return path

    def _results(self, name: str, access: Access, settings: dict[str, Any]) -> list[Result]:
        complete = Settings(model=self.model, images=self.nips / "images", **settings)
        run_attack(complete, access, self.out / name)
        return list(RunFolder(self.out / name).results())


@contextmanager
def bench(
    options: argparse.Namespace, model: str, count: int, offset: int, seed: int = 0
) -> Iterator[Bench]:
    out = options.out / f"{model}-{count}-from-{offset}{f'-seed-{seed}' if seed else ''}"
    out.mkdir(parents=True, exist_ok=True)
    (config := out / "victim.toml").write_text(_CONFIG)
    with local_victim(out / "victim", ["--config", str(config), "--model", model]) as victim:
        yield Bench(model, count, offset, options.nips, out, victim.access, seed)


def costs(results: list[Result]) -> list[float]:
    """Queries to success, which are infinite for a failure."""
    return [result.queries_to_success or math.inf for result in results]


def solved(queries: list[float]) -> str:
    return f"{sum(map(math.isfinite, queries))} of {len(queries)}"


def median(queries: list[float], budget: int) -> str:
    middle = censored_median(queries)
    return f"> {budget:,}" if middle is None else f"{middle:,.0f}"
