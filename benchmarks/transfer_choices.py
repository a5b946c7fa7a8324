"""What a transfer attack's choices are worth: the iterate to submit, the stop rule, the precision
and the soft backward pass. Budgets are in iterations, so that the runs share their draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks import nips
from benchmarks.common import print_hardware, print_table
from benchmarks.nips import SURROGATES, TUNED_ON, UNSEEN, success, with_interval
from blackrange_attacker import Result

VICTIMS = (*TUNED_ON, UNSEEN[1], UNSEEN[3])
HELD_OUT = "resnet50.a1_in1k"
ITERATIONS = 80

VARIANTS: dict[str, dict[str, Any]] = {
    "held-out": {"parameters": {"submit": "held-out"}, "surrogates": (*SURROGATES, HELD_OUT)},
    "fresh-views": {"parameters": {"submit": "fresh-views"}},
    "local-success": {"parameters": {"stop": "local-success"}},
    "float32": {"precision": "float32"},
    "exact-relus": {"parameters": {"refine": "favour-skips(gamma=0.6)"}},
    "plateau": {"parameters": {"stop": "plateau"}, "iterations": 3 * ITERATIONS},
}


def rows_against_default(default: list[Result], *variants: list[Result]) -> list[list[str]]:
    base = success(default, VICTIMS)

    def row(name: str, results: Sequence[Result]) -> list[str]:
        rates = success(results, VICTIMS)
        return [
            name,
            f"{np.mean([result.iterations for result in results]):.0f}",
            f"{np.mean([result.local_seconds for result in results]):.2f}",
            with_interval(rates),
            with_interval(rates - base, "+"),
        ]

    rows = [row("default", default), *map(row, VARIANTS, variants)]
    marks = [checkpoint.mark for checkpoint in default[0].checkpoints]
    best = [np.max([success(default, [name], mark) for mark in marks], 0) for name in VICTIMS]
    oracle = np.mean(best, 0)
    return [*rows, ["oracle", "", "", with_interval(oracle), with_interval(oracle - base, "+")]]


def main() -> None:
    arguments = nips.parser(__doc__)
    arguments.add_argument("--rows", type=int, default=32, help="Of images.csv, after the 100th")
    options = arguments.parse_args()
    print_hardware()
    goal = {"targeted": True, "eps": "16/255", "iterations": ITERATIONS, "checkpoints": 0}
    models = {"attack": "glimpse", "also_score": VICTIMS[1:], "surrogates": SURROGATES}
    runs = [{"checkpoints": 7}, *VARIANTS.values()]
    sweep = nips.sweep(options.nips, runs, limit=options.rows, **goal, **models)
    rows = rows_against_default(*nips.measure(sweep, options.out))
    print_table(["Variant", "Iterations", "Seconds", "Success, %", "Against the default"], rows)


if __name__ == "__main__":
    main()
