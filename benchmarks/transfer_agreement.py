"""Checks that the deterministic attacks give torchattacks' pictures, on a pretrained network.

A gradient that rounding moves across zero flips a step, and later steps spread the difference.
With ReLUs and max-pooling, the peer soon disagrees even with itself when only its memory layout
changes. So the default network is a smooth one, and that yardstick is printed too.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torchattacks
from PIL import Image

from benchmarks import nips
from benchmarks.common import parser, print_table
from blackrange_attacker import run_sweep
from blackrange_shared.models.loading import load_classifier

STEPS = 4
# The peer agrees with itself in as little as 98% of the values.
LEAST_AGREEMENT = 0.97
_STEPPED = {"alpha": 2 / 255, "steps": STEPS}
# Our settings, and the peer. Variance tuning is deterministic only with a radius of zero.
PAIRS = {
    "fgsm": ({"step": "eps"}, torchattacks.FGSM),
    "i-fgsm": ({}, partial(torchattacks.BIM, **_STEPPED)),
    "mi-fgsm": ({}, partial(torchattacks.MIFGSM, **_STEPPED)),
    "ni-fgsm": ({}, partial(torchattacks.NIFGSM, **_STEPPED)),
    "si-fgsm": ({"estimator": "lookahead"}, partial(torchattacks.SINIFGSM, **_STEPPED)),
    "ti-fgsm": ({}, partial(torchattacks.TIFGSM, diversity_prob=0, **_STEPPED)),
    "vmi-fgsm": (
        {"estimator": "variance(neighbours=1, radius=0)"},
        partial(torchattacks.VMIFGSM, N=1, beta=0, **_STEPPED),
    ),
}


def read(run: Path, name: str, *shelves: str) -> torch.Tensor:
    (path,) = [path for shelf in shelves if (path := run / shelf / f"{name}.png").exists()]
    return torch.tensor(np.array(Image.open(path))).permute(2, 0, 1)[None].contiguous()


def agreement_with_peer(outcome, model) -> tuple[float, float]:
    """The share of our values that equal the peer's, and of its own in another memory layout."""
    settings, shares = outcome.job.settings, []
    peer = PAIRS[settings.attack][1](model, eps=16 / 255)
    if settings.targeted:
        peer.set_mode_targeted_by_label(quiet=True)
    for result in outcome.results():
        original = read(outcome.folder, result.id, "originals") / 255
        goal = torch.tensor([result.target if settings.targeted else result.label])
        theirs, again = (
            (peer(original.contiguous(memory_format=layout), goal) * 255).round()
            for layout in (torch.contiguous_format, torch.channels_last)
        )
        ours = read(outcome.folder, result.id, "adversarial", "failed")
        shares.append([(each == theirs).float().mean() for each in (ours, again)])
    return tuple(np.mean(shares, 0))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--surrogate", default=nips.TUNED_ON[1])
    options = arguments.parse_args()
    model = load_classifier(options.surrogate)
    runs = [
        {"attack": name, "parameters": {"step": "2/255"} | parameters, "targeted": [False, True]}
        for name, (parameters, _) in PAIRS.items()
    ]
    usual = {"iterations": STEPS, "checkpoints": 0, "precision": "float32", "eps": "16/255"}
    sweep = nips.sweep(options.nips, runs, limit=2, surrogates=options.surrogate, **usual)
    with TemporaryDirectory() as folder:
        shares = [agreement_with_peer(each, model) for each in nips.sound(run_sweep(sweep, folder))]
    cells = [f"{agreement:.2%} ({yardstick:.2%})" for agreement, yardstick in shares]
    rows = zip((f"`{name}`" for name in PAIRS), cells[::2], cells[1::2], strict=True)
    worst = min(agreement for agreement, _ in shares)
    print_table(["Attack", "Untargeted: equal values (peer with itself)", "Targeted"], rows)
    if worst < LEAST_AGREEMENT:
        raise SystemExit(f"An attack agrees with torchattacks in only {worst:.2%} of its values.")


if __name__ == "__main__":
    main()
