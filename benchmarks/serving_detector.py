"""The detector: how soon it flags Square, its false alarms, and what it costs.

Costs are the CPU time of the server and Redis together, so they need no quiet machine.
"""

from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from scipy import stats

from benchmarks import common
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.attacks.scores.square import square
from blackrange_attacker.victim.local import local_victim
from blackrange_server.defences.blacklight import Blacklight
from blackrange_server.defences.registry import DEFENCES
from blackrange_shared import npy
from blackrange_shared.feedback import FullVector
from blackrange_shared.pictures import read_picture, resize
from tests.faults.drill import ALWAYS
from tests.support.kit import api, task_for
from tests.support.redis_server import RedisServer

REFUSING = '{ name = "blacklight", action = "refuse" }'
# Grey levels: 8/255 under L∞, and 5 under L2.
EPS = {"linf": 8, "l2": 5 * 255}
SQUARES = list(product(EPS, ["untargeted", "targeted"]))
KEYS = {
    "ordinary": REFUSING,
    **{f"{norm}-{goal}": REFUSING for norm, goal in SQUARES},
    **{name: f'"{name}"' for name in DEFENCES},
    # Its memory is full, so each query also evicts one.
    "blacklight": '{ name = "blacklight", memory = 32 }',
}
BLOCK = 32


def ask(client, images, model=common.RESNET_18):
    headers = {"Accept": "application/x-npy", "Idempotency-Key": np.random.bytes(16).hex()}
    body = npy.encode(np.asarray(images))
    response = client.post(f"/v1/models/{model}/full-vector", content=body, headers=headers)
    return npy.decode(response.raise_for_status().content)


def first_flagged(client, photo, label, norm, goal, seed):
    """Which of Square's queries is the first to be refused, up to the 20th."""
    target = (label + 500) % 1000 if goal == "targeted" else None
    task = task_for(photo, Goal(label, target), Budget(queries=10_000), eps=EPS[norm], norm=norm)
    search, feedback = square(task, np.random.default_rng(seed)), None
    for query in range(1, 21):
        sent = np.rint(search.send(feedback)).clip(0, 255).astype(np.uint8)
        answer = ask(client, [sent], common.MOBILENET)
        if "refused" in answer.dtype.names:
            return query
        feedback = FullVector(answer["probabilities"][0])
    return "never"


def detection(victim, photos, salts):
    with api(victim, "ordinary") as client:
        answers = [ask(client, [photo], common.MOBILENET) for photo in photos]
    print(
        f"Alarms on {len(photos)} photographs: {sum('refused' in a.dtype.names for a in answers)}"
    )
    closest = []
    for secret in range(salts):
        prints = [set(Blacklight().fingerprint(photo, secret).tolist()) for photo in photos]
        closest.append(max(len(a & b) for at, a in enumerate(prints) for b in prints[:at]))
    print(f"Hashes that the closest pair shares, under {salts} salts: {sorted(closest)}\n")
    labels = [int(answer["probabilities"].argmax()) for answer in answers]
    rows = []
    for norm, goal in SQUARES:
        with api(victim, f"{norm}-{goal}") as client:
            firsts = Counter(
                first_flagged(client, photo, label, norm, goal, seed)
                for seed, (photo, label) in enumerate(zip(photos, labels, strict=True))
            )
        rows.append([norm, goal, dict(firsts.most_common())])
    common.print_table(["Norm", "Goal", "Images, by the first query flagged"], rows)


def costs(victim, processes, photos, keys, batch, rounds):
    """Each key's milliseconds an image, in rounds that take turns with the undefended key."""

    def cpu():
        return sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in processes)

    def milliseconds(key, images):
        with api(victim, key) as client:
            before = cpu()
            for at in range(0, BLOCK, batch):
                ask(client, images[at : at + batch])
            return (cpu() - before) * 1000 / BLOCK

    rng, taken = np.random.default_rng(0), {key: [] for key in ("full-vector", *keys)}
    for index in range(rounds + 1):
        images = photos.take(range(index * BLOCK, (index + 1) * BLOCK), axis=0, mode="wrap")
        for key in rng.permutation(list(taken)):
            taken[key].append(milliseconds(key, images))
    plain = np.array(taken["full-vector"][1:])  # the first round warms up
    for key in keys:
        added = np.array(taken[key][1:]) - plain
        low, high = stats.ttest_1samp(added, 0).confidence_interval()
        lost = [f"{each / (plain.mean() + each):.1%}" for each in (added.mean(), low, high)]
        yield (
            key,
            batch,
            f"{plain.mean():.1f}",
            f"{added.mean():.2f}",
            "{} ({} to {})".format(*lost),
        )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=12, help=f"Of {BLOCK} images, for a cost")
    parser.add_argument("--salts", type=int, default=30)
    parser.add_argument("--defences", nargs="+", default=["blacklight"], choices=list(DEFENCES))
    options = parser.parse_args()
    common.print_hardware()
    files = sorted((options.nips / "images").glob("*.png"))
    originals = (read_picture(file, formats=["PNG"], most_pixels=10**6) for file in files)
    photos = np.stack([resize(photo, (224, 224)) for photo in originals])

    rows = []
    for ledger in ("Redis", "embedded"):
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            (config := scratch / "victim.toml").write_text(
                "".join(
                    f'keys.{key} = {{ feedback = "full-vector", defences = [{defence}] }}\n'
                    for key, defence in KEYS.items()
                )
            )
            arguments = [f"--config={config}", "--device=cpu"]
            arguments += [f"--model={name}" for name in (common.RESNET_18, common.MOBILENET)]
            processes = []
            if ledger == "Redis":
                redis = stack.enter_context(RedisServer(scratch, ALWAYS))
                arguments.append(f"--redis={redis.url}")
                processes.append(redis.process)
            victim = stack.enter_context(local_victim(scratch, arguments))
            processes.append(victim.process)
            if ledger == "Redis":
                detection(victim, photos, options.salts)
            for batch in (BLOCK, 1):
                measured = costs(victim, processes, photos, options.defences, batch, options.rounds)
                rows += ([ledger, *row] for row in measured)
    header = ["Ledger", "Defence", "Batch", "Undefended ms", "Added ms", "Throughput lost (95%)"]
    common.print_table(header, rows)


if __name__ == "__main__":
    main()
