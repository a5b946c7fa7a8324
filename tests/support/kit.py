"""Plain helpers for tests."""

import io
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from blackrange_attacker.attacks.ball import Ball
from blackrange_attacker.attacks.protocol import Task
from blackrange_attacker.engine.engine import Engine
from blackrange_attacker.engine.trial import Trial
from blackrange_shared.feedback import FULL_VECTOR, FullVector, HardLabel, TopK
from blackrange_shared.keys_file import read_keys
from tests.support import models


def source(model):
    """The name by which a function of `models` is served, or loaded as a surrogate."""
    return f"file:{models.__file__}:{model}"


def pictures(count, size=models.SIZE, seed=0):
    return np.random.default_rng(seed).integers(48, 208, (count, *size, 3), dtype=np.uint8)


def write_pictures(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in enumerate(images):
        Image.fromarray(pixels).save(folder / f"{index:03}.png")
    return folder


def linear_logits(images, weights=None):
    """What `models.linear` gives, worked out without torch, for uint8 or 0-to-1 images."""
    images = np.asarray(images)
    unit = images / 255 if images.dtype == np.uint8 else images.astype(float)
    weights = models.linear_weights() if weights is None else weights
    return np.einsum("nhwc,khwc->nk", unit - 0.5, weights)


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def api(victim, key):
    """A plain HTTP client for one key, which shares no code with the attacker's."""
    secret = read_keys(victim.keys_file)[key]
    headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/x-npy"}
    return httpx.Client(base_url=victim.url, headers=headers, trust_env=False, timeout=60)


def usage(victim, key):
    with api(victim, key) as client:
        return client.get("/v1/usage").json()["queries"]


def command(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def blackrange(*arguments, **options):
    return subprocess.run(
        command("blackrange", *arguments), capture_output=True, text=True, **options
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class FunctionOracle:
    """A victim in this process, for testing attacks without a network."""

    def __init__(self, logits=linear_logits, level=FULL_VECTOR, quota=None):
        self.logits, self.level, self.quota = logits, level, quota
        self.batches = []

    def ask(self, images):
        self.batches.append(len(images))
        rows = softmax(self.logits(np.stack(images)))
        if self.level.kind == "hard-label":
            return [HardLabel(int(row.argmax())) for row in rows]
        if self.level.kind == "full-vector":
            return [FullVector(row) for row in rows]
        best = np.argsort(-rows, kind="stable")[:, : self.level.k]
        return [TopK(labels, row[labels]) for labels, row in zip(best, rows, strict=True)]

    def largest_batch(self):
        return 256

    def quota_left(self):
        return None if self.quota is None else self.quota - sum(self.batches)

    def stop_retrying(self):
        pass


def task_for(
    original, goal, budget, *, eps=8, norm="linf", integer=True, level=FULL_VECTOR, **more
):
    return Task(Ball(original, eps, norm, integer), goal, level, 10, budget, **more)


def drive(search, task, oracle, *, seed=0, surrogates=None, checkpoints=None, batch=32):
    """Run `search(task, rng)` through the real engine, and return the ended trial."""
    trial = Trial("image", task, lambda: search(task, np.random.default_rng(seed)), checkpoints)
    engine = Engine(oracle, surrogates, images_in_flight=1, batch=batch, overlap=False)
    (ended,) = engine.run(iter([trial]))
    return ended
