"""Queries a second of `square` over HTTP, beside torchattacks' Square and bare ONNX Runtime.

The three take turns on the same cores, for several rounds. Ours is the whole command, from the
interpreter's start to its exit, against a running victim with accounting on.
"""

import csv
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import common
from blackrange_attacker.victim.local import LocalVictim, local_victim
from blackrange_server.runtime.cache import cache_folder
from blackrange_shared.machine import keep_freed_memory, usable_cores


def ours(victim: LocalVictim, options, out: Path) -> float:
    command = common.attack_command(
        victim,
        out,
        *("square", "--model", options.model, "--feedback", "full-vector", "--targeted"),
        *("--eps", "8/255", "--queries", options.queries, "--limit", options.rows),
        *common.nips_options(options.nips),
    )
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - started
    return json.loads((out / "run.json").read_text())["totals"]["queries"] / seconds


def rows_for(victim: LocalVictim, options, out: Path) -> int:
    """How many rows of the labels file hold `--images` images that the victim gets right."""
    arguments = ("square", "--model", options.model, "--eps", "8/255", "--queries", 1)
    command = common.attack_command(victim, out, *arguments, *common.nips_options(options.nips))
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    plan = map(json.loads, (out / "plan.jsonl").read_text().splitlines())
    return [row for row, line in enumerate(plan, 1) if "status" not in line][options.images - 1]


def peer(options, batch: int, queries: int, images: int) -> tuple[float, float]:
    """torchattacks' forward passes a second: over its whole process, and inside the attack."""
    arguments = ["--nips", options.nips, "--model", options.model, "--rows", options.rows]
    arguments += ["--peer-batch", batch, "--queries", queries, "--images", images]
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", __spec__.name, *map(str, arguments)])
    passes, attack_seconds = json.loads(output)
    return passes / (time.perf_counter() - started), passes / attack_seconds


def be_the_peer(options) -> None:
    import timm
    import torch
    import torchattacks

    from blackrange_attacker.inputs.gallery import Loader

    network = timm.create_model(options.model, pretrained=True).eval()
    config = network.pretrained_cfg
    mean, std = (torch.tensor(config[name]).view(3, 1, 1) for name in ("mean", "std"))
    passes = 0

    class Victim(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, pixels):
            nonlocal passes
            passes += len(pixels)
            return self.network((pixels - mean) / std)

    with (options.nips / "images.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[: options.rows]
    load = Loader(tuple(config["input_size"][1:])).load
    pixels = np.stack([load(options.nips / "images" / f"{row['ImageId']}.png") for row in rows])
    pixels = torch.tensor(pixels).permute(0, 3, 1, 2).contiguous() / 255
    labels, targets = (
        torch.tensor([int(row[column]) - 1 for row in rows])
        for column in ("TrueLabel", "TargetClass")
    )
    model = Victim().eval()
    with torch.no_grad():
        right = torch.cat([model(part).argmax(1) for part in pixels.split(8)]) == labels
    pixels, targets = pixels[right][: options.images], targets[right][: options.images]

    attack = torchattacks.Square(model, eps=8 / 255, n_queries=options.queries, loss="ce")
    attack.set_mode_targeted_by_label(quiet=True)
    passes, started = 0, time.perf_counter()
    size = options.peer_batch
    for part, wanted in zip(pixels.split(size), targets.split(size), strict=True):
        attack(part, wanted)
    print(json.dumps([passes, time.perf_counter() - started]))


def bare(graph: Path, *, sessions: int, batch: int, seconds: float) -> float:
    """Images a second with no HTTP, attack or ledger. The cores are shared out among `sessions`."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = usable_cores() // sessions
    session = onnxruntime.InferenceSession(graph, settings)
    shape = batch, *session.get_inputs()[0].shape[1:]
    feed = {"images": np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)}

    def rate(_: int) -> float:
        session.run(None, feed)
        count, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            session.run(None, feed)
            count += batch
        return count / elapsed

    with ThreadPoolExecutor(sessions) as threads:
        return sum(threads.map(rate, range(sessions)))


def compare(options, scratch: Path) -> None:
    keep_freed_memory()
    redis = ["--redis", options.redis] if options.redis else []
    with local_victim(scratch, ["--model", options.model, "--device", "cpu", *redis]) as victim:
        options.rows = rows_for(victim, options, scratch / "screening")
        graph = cache_folder(options.model) / "model.onnx"
        # Every rival gets the batch size that serves it best on this machine.
        best = {
            sessions: max(
                (1, 2, 4, 8, 16, 32),
                key=lambda batch: bare(graph, sessions=sessions, batch=batch, seconds=0.6),
            )
            for sessions in (1, usable_cores())
        }
        if not options.no_peer:
            peer_batch = max((4, 8, 16, 64), key=lambda batch: peer(options, batch, 12, 64)[1])
        rates: dict[str, list[float]] = {}
        for turn in range(options.rounds):
            measured = {"`square` over HTTP": ours(victim, options, scratch / str(turn))}
            for sessions, batch in best.items():
                layout = "all cores on one batch" if sessions == 1 else "a batch on each core"
                name = f"bare ONNX Runtime, {layout} (of {batch})"
                measured[name] = bare(graph, sessions=sessions, batch=batch, seconds=4)
            if not options.no_peer:
                whole, inside = peer(options, peer_batch, options.queries, options.images)
                measured[f"torchattacks (batches of {peer_batch}), whole process"] = whole
                measured[f"torchattacks (batches of {peer_batch}), attack call only"] = inside
            for name, rate in measured.items():
                rates.setdefault(name, []).append(rate)

    def spread(values: list[float], digits: int) -> str:
        middle, low, high = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
        return f"{middle} ({low} to {high})"

    own = np.array(next(iter(rates.values())))
    common.print_hardware()
    common.print_table(
        [options.model, "Queries a second", "Ours ÷ this"],
        ([name, spread(rate, 0), spread(list(own / rate), 2)] for name, rate in rates.items()),
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--model", default=common.MOBILENET)
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--redis", help="a Redis URL; by default the ledger is embedded")
    parser.add_argument("--no-peer", action="store_true", help="leave torchattacks out")
    parser.add_argument("--rows", type=int, help="(internal)")
    parser.add_argument("--peer-batch", type=int, help="(internal)")
    options = parser.parse_args()
    if options.peer_batch:
        be_the_peer(options)
        return
    with TemporaryDirectory() as scratch:
        compare(options, Path(scratch))


if __name__ == "__main__":
    main()
