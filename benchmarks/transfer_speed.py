"""Iterations a second of `mi-fgsm` and `vmi-fgsm`, against torchattacks on the same device.

Ours is read from a real run's local seconds. The peer runs in a fresh process, as its users run
it, at each of several batch sizes, and its best rate counts.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
import torchattacks

from benchmarks import nips
from benchmarks.common import parser, print_hardware, print_table
from blackrange_shared.models.loading import load_classifier

# For each attack: the peer, the iterations and images to time, and the peer's batch sizes.
ATTACKS = {
    "mi-fgsm": (torchattacks.MIFGSM, 8, 8, (1, 4, 8)),
    "vmi-fgsm": (lambda *model, **rest: torchattacks.VMIFGSM(*model, N=20, **rest), 1, 4, (1, 4)),
}


def peer_rate(attack: str, surrogate: str, device: str, scale: int) -> float:
    make, iterations, _, batches = ATTACKS[attack]
    model, rates = load_classifier(surrogate).to(device), []
    for batch in batches:
        pictures = torch.rand(batch * scale, 3, 224, 224, device=device)
        labels = model(pictures).argmax(1)
        torchattacks.FGSM(model)(pictures, labels)  # warms the kernels up, as ours are
        started = perf_counter()
        make(model, eps=16 / 255, alpha=1.6 / 255, steps=iterations)(pictures, labels).cpu()
        rates.append(iterations * len(pictures) / (perf_counter() - started))
    return max(rates)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options, rows = arguments.parse_args(), []
    scale = 8 if options.device == "cuda" else 1
    print_hardware()
    for attack, (_, iterations, images, _) in ATTACKS.items():
        for surrogate in nips.SURROGATES[:2]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                peer = fresh.submit(peer_rate, attack, surrogate, options.device, scale)
            run = {"attack": attack, "surrogates": surrogate, "precision": ["float32", "bfloat16"]}
            run |= {"iterations": iterations, "checkpoints": 0, "device": options.device}
            sweep = nips.sweep(options.nips, [run], labels=None, eps="16/255", limit=images * scale)
            with TemporaryDirectory() as folder:
                measured = nips.measure(sweep, Path(folder))
            row = [f"`{attack}`", surrogate, f"{peer.result():.3g}"]
            for results in measured:
                seconds = sum(result.local_seconds for result in results)
                rate = sum(result.iterations for result in results) / seconds
                row.append(f"{rate:.3g} ({rate / peer.result():.2f}×)")
            rows.append(row)
    print_table(["Attack", "Surrogate", "torchattacks", "float32", "bfloat16"], rows)


if __name__ == "__main__":
    main()
