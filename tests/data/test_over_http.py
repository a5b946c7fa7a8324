import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from blackrange_attacker.victim.local import local_victim
from blackrange_shared.training.changes import as_pictures
from tests.support.kit import usage
from tests.support.runs import attack, outcomes, results

SETTINGS = {"model": "digits", "eps": "64/255", "targeted": True, "targets": "at-hand"}


@pytest.fixture(scope="module")
def served(scenario, weights, tmp_path_factory):
    """The victim, with its own copies of its weights and its data, and its own cache."""
    root = tmp_path_factory.mktemp("served")
    shutil.copytree(weights, root / "weights")
    shutil.copytree(scenario, root / "scenario")
    with local_victim(root, [f"--model=digits=trained:{root / 'weights'}"]) as running:
        yield SimpleNamespace(victim=running, weights=root / "weights", parts=root / "scenario")


@contextmanager
def files_opened():
    opened, watching = set(), [True]

    def note(event, arguments):
        if watching and event in ("open", "os.scandir") and not isinstance(arguments[0], int):
            opened.add(Path(os.path.abspath(os.fsdecode(arguments[0]))))  # noqa: PTH100

    sys.addaudithook(note)
    try:
        yield opened
    finally:
        watching.clear()


def test_the_attacker_reads_neither_the_victims_weights_nor_its_data(served, tmp_path, monkeypatch):
    def run(name):
        monkeypatch.setenv("BLACKRANGE_CACHE", str(tmp_path / f"cache-{name}"))
        return attack(
            served.victim,
            served.parts / "test",
            tmp_path / name,
            attack="mi-fgsm+square",
            data=served.parts / "partial",
            learn="extract",
            feedback="full-vector",
            parameters={"learn.queries": 400, "learn.rounds": 1, "learn.steps": 100},
            iterations=12,
            queries=10,
            **SETTINGS,
        )

    before = usage(served.victim, "full-vector")
    with files_opened() as opened:
        first = run("watched")
    assert first.totals.one_off_queries == 400
    assert usage(served.victim, "full-vector") - before == 400 + first.totals.queries
    threat = first.threat_model
    assert (threat.data_quality, threat.data_quantity) == ("partial", "sufficient")
    assert first.summary.success.successes > 0

    secrets = (served.weights, served.parts / "victim")
    assert set(served.parts.glob("partial/*/*")) <= opened, "the watch sees nothing"
    assert not [path for path in opened if any(map(path.is_relative_to, secrets))]
    # Native code opens files unseen, so it must also make no difference when they are gone.
    for secret in secrets:
        shutil.rmtree(secret)
    run("alone")
    assert outcomes(tmp_path / "alone") == outcomes(tmp_path / "watched")


@pytest.mark.parametrize(
    ("settings", "cell"),
    [
        ({"attack": "pattern"}, ("none", "insufficient")),
        ({"attack": "guide", "data": "none", "learn": "shallow"}, ("none", "sufficient")),
        (
            {"attack": "generator", "data": "complete", "learn": "generator"},
            ("complete", "sufficient"),
        ),
    ],
)
def test_attacks_without_feedback_fool_the_victim_and_send_nothing(
    served, model, tmp_path, settings, cell
):
    if "data" in settings:
        steps = {"learn.steps": 100}
        steps |= {"learn.generator_steps": 100} if settings["attack"] == "generator" else {}
        settings = settings | {"data": served.parts / settings["data"], "parameters": steps}
    images = served.parts / "test"
    run = attack(
        served.victim, images, tmp_path, iterations=10, **SETTINGS | settings | {"eps": "96/255"}
    )
    assert (run.threat_model.data_quality, run.threat_model.data_quantity) == cell
    assert run.totals.queries_on_key == 0
    assert (run.totals.one_off_seconds > 0) == ("learn" in settings)
    by_chance = 0
    for result in results(tmp_path).values():
        original = np.asarray(Image.open(tmp_path / "originals" / f"{result.id}.png"))
        noisy = original + np.random.default_rng(int(result.id)).choice([-96, 96], (8, 8, 1))
        answer = model(as_pictures(noisy.clip(0, 255).astype(np.uint8)[None])).argmax()
        by_chance += answer == result.target
    assert run.summary.success.successes >= by_chance + 5
