"""A table for each setting in the hybrids' sweeps, with each attack against `auto`'s choice."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from blackrange_attacker.attacks.auto import Situation, choose
from blackrange_attacker.report import intervals
from blackrange_attacker.report.loading import Source, load

RESAMPLES = 10_000
HEADER = ["Attack", "Solved", "Out of time", "Mean", "Median", "Seconds", "Mean / `auto`'s"]


def setting(source: Source) -> str:
    threat = source.run.threat_model
    eps = f"{threat.eps * 255:.0f}/255" if threat.norm == "linf" else f"{threat.eps:g}"
    seconds = f", {threat.budget.seconds:g} s" if threat.budget.seconds else ""
    goal = "targeted" if threat.targeted else "untargeted"
    return (
        f"{source.run.victim.name}, {goal}, {threat.norm} {eps}, {threat.feedback}, "
        f"{threat.budget.queries:,} queries{seconds}"
    )


def costs(source: Source) -> dict[object, float]:
    """A failure counts as the whole budget."""
    budget = source.run.threat_model.budget.queries
    return {(o.image, o.target): min(o.queries_to_success, budget) for o in source.outcomes}


def resampled_means(*columns: list[float]) -> np.ndarray:
    """Paired: every column is resampled with the same images."""
    images = len(columns[0])
    return np.array(columns)[
        :, np.random.default_rng(0).integers(images, size=(RESAMPLES, images))
    ].mean(2)


def with_interval(value: float, low: float, high: float, budget: int) -> str:
    def written(number: float) -> str:
        if np.isinf(number):
            return f"> {budget:,}"
        return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"

    return (
        written(value) if low == high else f"{written(value)} ({written(low)} to {written(high)})"
    )


def is_autos_choice(source: Source, surrogates: int) -> bool:
    threat = source.run.threat_model
    goal = "targeted" if threat.targeted else "untargeted"
    choice = choose(Situation(threat.feedback, goal, threat.norm, surrogates, threat.budget))
    return source.run.attack == choice.attack and not source.run.name


def row(source: Source, group: list[Source]) -> list[object]:
    run, own, budget = source.run, costs(source), source.run.threat_model.budget.queries
    endings = [outcome.ending for outcome in source.outcomes]
    queries = np.array([outcome.queries_to_success for outcome in source.outcomes], float)
    median = intervals.median(queries, np.ones(len(queries)))
    (means,) = resampled_means(list(own.values()))

    ratio = ""
    surrogates = len(run.threat_model.surrogates)
    auto = next((each for each in group if is_autos_choice(each, surrogates)), None)
    if auto is source:
        ratio = "chosen"
    elif auto:
        mine, autos = list(own.values()), [costs(auto)[task] for task in own]
        limits = np.percentile(np.divide(*resampled_means(mine, autos)), [2.5, 97.5])
        ratio = with_interval(sum(mine) / sum(autos), *limits, budget)
    return [
        f"`{run.name or run.attack}`" + ("" if surrogates else ", no surrogates"),
        f"{endings.count('success')} of {len(endings)}",
        endings.count("out of time"),
        with_interval(np.mean(list(own.values())), *np.percentile(means, [2.5, 97.5]), budget),
        with_interval(median.value, median.low, median.high, budget),
        f"{np.mean([outcome.seconds for outcome in source.outcomes]):.1f}",
        ratio,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="a sweep's --out")
    groups = defaultdict(list)
    for source in load([parser.parse_args().sweep]):
        if source.run.finished:
            groups[setting(source)].append(source)
    for title, group in sorted(groups.items()):
        print(title, end="\n\n")
        group.sort(key=lambda source: np.mean(list(costs(source).values())))
        print_table(HEADER, (row(source, group) for source in group))


if __name__ == "__main__":
    main()
