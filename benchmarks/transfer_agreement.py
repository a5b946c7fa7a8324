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

from benchmarks.common import MOBILENET, parser, print_table
from benchmarks.transfer_runs import TUNED_ON, serving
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


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--surrogate", default=TUNED_ON[1])
    options, rows, worst = arguments.parse_args(), [], 1.0
    model = load_classifier(options.surrogate)
    with TemporaryDirectory() as folder:
        options.out, options.eps, options.rows = Path(folder), "16/255", 2
        with serving(options, [MOBILENET]) as range_:
            for name, (settings, make_peer) in PAIRS.items():
                row = [f"`{name}`"]
                for targeted in (False, True):
                    label, peer = f"{name}-{targeted}", make_peer(model, eps=16 / 255)
                    if targeted:
                        peer.set_mode_targeted_by_label(quiet=True)
                    results = range_.run(
                        label,
                        name,
                        surrogates=[options.surrogate],
                        targeted=targeted,
                        parameters={"step": "2/255"} | settings,
                        iterations=STEPS,
                        checkpoints=0,
                        precision="float32",
                    )
                    run, shares = range_.folder(label), []
                    for result in results:
                        original = read(run, result.id, "originals") / 255
                        goal = torch.tensor([result.target if targeted else result.label])
                        theirs, again = (
                            (peer(original.contiguous(memory_format=layout), goal) * 255).round()
                            for layout in (torch.contiguous_format, torch.channels_last)
                        )
                        ours = read(run, result.id, "adversarial", "failed")
                        shares.append([(each == theirs).float().mean() for each in (ours, again)])
                    agreement, yardstick = np.mean(shares, 0)
                    worst = min(worst, agreement)
                    row.append(f"{agreement:.2%} ({yardstick:.2%})")
                rows.append(row)
    print_table(["Attack", "Untargeted: equal values (peer with itself)", "Targeted"], rows)
    if worst < LEAST_AGREEMENT:
        raise SystemExit(f"An attack agrees with torchattacks in only {worst:.2%} of its values.")


if __name__ == "__main__":
    main()
