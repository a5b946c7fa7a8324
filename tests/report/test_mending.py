"""On real runs against a real victim, each flag's commands run as printed, and clear the flag."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from blackrange_attacker.cli.app import app
from blackrange_attacker.report.building import build_report
from blackrange_attacker.runs.observer import Observer
from tests.support.kit import linear_logits, pictures, source, write_pictures
from tests.support.runs import attack

COUSIN = {"surrogates": [source("cousin")], "data_quality": "partial"}
HARD = {"eps": "3/255", "limit": 6}


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "my runs; $HOME"


@pytest.fixture
def run(victim, images, runs):
    def run(name, images=images, **settings):
        attack(victim, images, runs / name, attack=name, **settings)
        return runs / name

    return run


def flags(folder, rule):
    (finding,) = (each for each in build_report([folder]).findings if each.rule.name == rule)
    return finding.flags


def follow(folder, rule):
    commands = [command for flag in flags(folder, rule) for command in flag.commands]
    assert commands
    for command in commands:
        program, *words = shlex.split(command)
        assert program == "blackrange"
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0, command


def mend(folder, rule):
    follow(folder, rule)
    assert flags(folder, rule) == []


def slow_down(folder, seconds):
    """A test's clock cannot be trusted to make one attack the slower."""
    rows = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    for row in rows:
        row["local_seconds"] = seconds
        row["seconds_to_success"] = row["seconds_to_success"] and seconds
    (folder / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_across_threat_models(run, runs):
    run("square", parameters={"start_area": 0.1}, **HARD)
    run("rays", **HARD)
    mend(runs, "across-threat-models")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("squeeze", {"targeted": True}),
        ("hybrid-square", COUSIN),
        ("nes", {"norm": "l2", "eps": "0.5"}),
    ],
)
def test_missing_baseline(run, runs, name, settings):
    run(name, **HARD | settings)
    follow(runs, "missing-baseline")
    # A new baseline may lack one of its own.
    assert all(
        name not in flag.evidence.split(", so ")[1].split()
        for flag in flags(runs, "missing-baseline")
    )
    assert flags(runs, "unpaired") == []


@pytest.mark.parametrize("feedback", ["full-vector", "hard-label"])
def test_missing_hybrid(run, runs, feedback):
    run("relay", feedback=feedback, iterations=2, **HARD, **COUSIN)
    mend(runs, "missing-hybrid")


def test_no_data_ablation(run, runs, tmp_path):
    own = pictures(120, seed=1)
    labels = linear_logits(own).argmax(1)
    for label in set(labels):
        write_pictures(tmp_path / "data" / str(label), own[labels == label])
    data = {"data": tmp_path / "data", "data_quality": "complete", "data_quantity": "insufficient"}
    run("mi-fgsm", learn="shallow", parameters={"learn.steps": 2}, iterations=2, **data, **HARD)
    mend(runs, "no-data-ablation")


def test_unpaired(run, runs):
    run("square", targeted=True, seed=1, **HARD)
    run("signflip", targeted=True, feedback="full-vector", **HARD)
    mend(runs, "unpaired")
    one, other = build_report([runs]).comparisons[0].ranked
    assert set(one.tasks) == set(other.tasks)


def test_unequal_time(run, runs):
    slow_down(run("mi-fgsm", iterations=3, limit=2, **COUSIN), 0.001)
    slow_down(run("vmi-fgsm", iterations=3, limit=2, **COUSIN), 0.05)
    mend(runs, "unequal-time")


def test_still_rising(run, runs):
    run("square", eps="4/255", queries=90)
    mend(runs, "still-rising")


def test_local_stop(run, runs):
    run("mi-fgsm", iterations=5, parameters={"stop": "local-success"}, **HARD, **COUSIN)
    mend(runs, "local-stop")


def test_ranking_flips(run, runs):
    slow_down(run("square", eps="16/255", queries=300), 1)
    slow_down(run("nes", eps="16/255", queries=300), 0.01)
    mend(runs, "ranking-flips")


def test_too_easy(run, runs):
    for name in ("mi-fgsm", "i-fgsm"):
        run(name, eps="8/255", iterations=10, **COUSIN)
    mend(runs, "too-easy")


def test_too_few_images(run, runs):
    for name in ("square", "nes"):
        run(name, eps="16/255", limit=4)
    mend(runs, "too-few-images")


def test_uneven_hardware(run, runs):
    for name in ("square", "nes"):
        record = run(name, **HARD) / "run.json"
        document = json.loads(record.read_text())
        document["sittings"][0] |= {"hardware": {"processor": name}, "contended": True}
        record.write_text(json.dumps(document))
    follow(runs, "uneven-hardware")
    (comparison,) = build_report([runs]).comparisons
    assert len(set().union(*(each.machines for each in comparison.ranked))) == 1


def test_incomplete(run, runs):
    class Impatient(Observer):
        def finished(self, result):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("square", observer=Impatient(), **HARD)
    mend(runs, "incomplete")
    assert len(list(runs.iterdir())) == 1


def test_a_sweeps_runs_are_mended_through_the_sweep(victim, images, runs, tmp_path):
    (tmp_path / "sweep.toml").write_text(f"""
        server = {{ url = "{victim.url}", keys_file = {json.dumps(str(victim.keys_file))} }}
        defaults = {{ model = "linear", eps = "16/255", queries = 60, count = 4 }}
        [[runs]]
        attack = "square"
        parameters = {{ start_area = 0.1 }}
        [[runs]]
        attack = "nes"
    """)
    words = ["sweep", tmp_path / "sweep.toml", "--out", runs, "--images", images]
    assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    (command,) = flags(runs, "too-few-images")[0].commands
    assert command.startswith("blackrange sweep ")
    mend(runs, "too-few-images")
    mend(runs, "missing-baseline")
