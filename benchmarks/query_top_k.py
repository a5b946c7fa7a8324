"""Targeted attacks at L∞ 16/255 with no surrogates: `squeeze` against the top-1 baselines."""

import math
import statistics

from benchmarks import nips
from benchmarks.common import MOBILENET, print_hardware, print_table
from benchmarks.nips import costs, median, solved
from blackrange_attacker.runs.records import Result
from blackrange_attacker.runs.summary import censored_median

FULL_BUDGET = 10_000
LONG_BUDGET, LONG_IMAGES = 40_000, 3
# Tuned on MobileNetV3-small and the first 100 images, where that beat the attack's defaults.
BASELINES = {
    "square-topk": {},
    "signflip": {"tile": 4, "flip_share": 0.0003},
    "nes-topk": {"pairs": 10, "tile": 8, "step": 2, "momentum": 0.5},
}
PARTS = (
    "richer",
    *BASELINES,
    *(f"{name}:{how}" for name in BASELINES for how in ("float32", "long")),
)


def run(name: str, feedback: str, queries: int, how: str = "") -> dict[str, object]:
    table = {"attack": name, "feedback": feedback, "queries": queries}
    table |= {"parameters": BASELINES.get(name, {})}
    return table | {"": {}, "float32": {"key": nips.FLOAT32}, "long": {"count": LONG_IMAGES}}[how]


def row(name: str, feedback: str, results: list[Result], budget: int, cut: int) -> list[object]:
    queries = costs(results)
    reached = statistics.median(255 * (result.distance or 1) for result in results)
    early = solved([cost if cost <= cut else math.inf for cost in queries])
    return [
        name,
        feedback,
        f"{budget:,}",
        solved(queries),
        early,
        median(queries, budget),
        round(reached),
    ]


def main() -> None:
    parser = nips.parser(__doc__)
    parser.add_argument("--model", default=MOBILENET)
    parser.add_argument("--images", type=int, default=30)
    parser.add_argument("--budget", type=int, default=FULL_BUDGET, help="for squeeze and square")
    parser.add_argument("--cut", type=float, default=4, help="baselines get this × our median")
    parser.add_argument("--seed", type=int, default=0, help="also draws the targets")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    print_hardware()

    def measure(runs: list[dict[str, object]]) -> list[list[Result]]:
        goal = {"targeted": True, "targets": "at-hand", "eps": "16/255"}
        images = {"count": options.images, "starts": options.nips / "images"}
        sweep = nips.sweep(
            options.nips, runs, seed=options.seed, model=options.model, **goal, **images
        )
        return nips.measure(sweep, options.out)

    entrants = [("squeeze", run("squeeze", "top-1", options.budget))]
    (ours,) = measure([entrants[0][1]])
    cut = math.ceil(options.cut * (censored_median(costs(ours)) or options.budget))
    for part in options.parts:
        if part == "richer":
            for name, feedback in (("squeeze", "top-5"), ("square", "full-vector")):
                entrants.append((name, run(name, feedback, options.budget)))
            continue
        name, _, how = part.partition(":")
        entrants.append((part, run(name, "top-1", LONG_BUDGET if how == "long" else cut, how)))
    measured = measure([table for _, table in entrants])
    rows = [
        row(name, table["feedback"], results, table["queries"], cut)
        for (name, table), results in zip(entrants, measured, strict=True)
    ]
    header = ["Attack", "Feedback", "Budget", "Solved", f"Within {cut:,}", "Median queries"]
    print_table([*header, "Median radius reached"], rows)


if __name__ == "__main__":
    main()
