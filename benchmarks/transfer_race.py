"""Targeted success against local seconds: `glimpse` and the strongest published attacks."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks import nips
from benchmarks.common import print_hardware, print_table
from benchmarks.nips import SURROGATES, TUNED_ON, UNSEEN, success, with_interval
from blackrange_attacker import Result

# The settings that served each rival best on the tuning images, at a few seconds an image.
ENTRANTS: dict[str, dict[str, object]] = {
    "glimpse": {},
    "cfm": {"step": "eps/2"},
    "bsr": {"copies": 1, "step": "eps/2"},
    "logit": {"step": "eps/2"},
    "midi-fgsm": {"step": "eps/2"},
    "smimi-fgsm": {"copies": 1, "step": "eps/2"},
}
VICTIMS = (*TUNED_ON, *UNSEEN)
# Marks are √2 apart. Glimpse needs four more, to be read at a quarter of each rival's time.
RIVAL_MARKS, GLIMPSE_MARKS = 7, 11

Runs = Mapping[str, Sequence[Result]]


def print_curves(runs: Runs, marks: Sequence[float], victims: Sequence[str]) -> None:
    print_table(
        ["Attack", *(f"{mark:g} s" for mark in marks[::2])],
        (
            [f"`{name}`", *(with_interval(success(run, victims, mark)) for mark in marks[::2])]
            for name, run in runs.items()
        ),
    )
    rivals = [name for name in runs if name != "glimpse"]
    if "glimpse" not in runs or not rivals:
        return
    rows = []
    for mark in marks:
        rates = {name: success(runs[name], victims, mark) for name in rivals}
        best = max(rivals, key=lambda name: rates[name].mean())
        row = [f"{mark:.2g} s", f"`{best}` {rates[best].mean():.0f}"]
        for share in (2, 4):
            ours = success(runs["glimpse"], victims, mark / share)
            row += [f"{ours.mean():.0f}", with_interval(ours - rates[best], "+")]
        rows.append(row)
    print_table(["Time", "Best rival", "`glimpse`, half", "Lead", "A quarter", "Lead"], rows)


def print_victims(runs: Runs) -> None:
    print_table(
        ["Attack", "Iterations", *(name.split("_")[0].split(".")[0] for name in VICTIMS)],
        (
            [
                f"`{name}`",
                f"{np.mean([result.iterations for result in run]):.0f}",
                *(f"{success(run, [victim]).mean():.0f}" for victim in VICTIMS),
            ]
            for name, run in runs.items()
        ),
    )


def main() -> None:
    arguments = nips.parser(__doc__)
    arguments.add_argument("--rows", type=int, default=56, help="Of images.csv, after the 100th")
    arguments.add_argument("--eps", default="16/255")
    arguments.add_argument("--seconds", type=float, default=8, choices=[4, 8, 16, 32, 64])
    arguments.add_argument("--attacks", nargs="+", default=list(ENTRANTS), choices=ENTRANTS)
    options = arguments.parse_args()
    print_hardware()
    tables = [
        {
            "attack": name,
            "parameters": ENTRANTS[name],
            "checkpoints": GLIMPSE_MARKS if name == "glimpse" else RIVAL_MARKS,
        }
        for name in options.attacks
    ]
    goal = {"targeted": True, "eps": options.eps, "seconds": options.seconds}
    models = {"also_score": VICTIMS[1:], "surrogates": SURROGATES}
    sweep = nips.sweep(options.nips, tables, limit=options.rows, **goal, **models)
    runs = dict(zip(options.attacks, nips.measure(sweep, options.out), strict=True))
    first = runs[options.attacks[0]]
    marks = [checkpoint.mark for checkpoint in first[0].checkpoints][-RIVAL_MARKS:]
    for title, victims in {"All six victims": VICTIMS, "The four not tuned on": UNSEEN}.items():
        print(f"{title}, {len(first)} images: mean success, %\n")
        print_curves(runs, marks, victims)
    print_victims(runs)


if __name__ == "__main__":
    main()
