"""`auto`, and runs that take their images from a count or a plan."""

import os
import subprocess
import sys
import time

import pytest

from blackrange_attacker import RunFolder, UsageError
from blackrange_attacker.runs.environment import Contention
from tests.support.kit import blackrange, linear_logits, pictures, source, write_pictures
from tests.support.runs import attack, outcomes, results, write_labels


def test_auto_runs_what_it_says_it_chose(victim, images, tmp_path):
    reach = ["--url", victim.url, "--keys-file", victim.keys_file, "--key-name", "top-1"]
    job = ["--model", "linear", "--images", images, "--eps", "12/255", "--queries", 60]
    done = blackrange("attack", "auto", *reach, *job, "--targeted", "--out", tmp_path / "auto")
    run = RunFolder(tmp_path / "auto").run()
    assert str(run.threat_model.feedback) == "top-1"
    assert f"auto chose {run.attack}: {run.choice}." in done.stdout
    same = {"attack": run.attack, "parameters": run.parameters, "feedback": "top-1"}
    attack(victim, images, tmp_path / "named", targeted=True, **same)
    assert outcomes(tmp_path / "auto") == outcomes(tmp_path / "named")


def test_auto_with_no_queries_asks_nothing(victim, images, tmp_path):
    local = {"surrogates": [source("cousin")], "iterations": 3}
    run = attack(victim, images, tmp_path, attack="auto", queries=0, **local)
    assert (str(run.threat_model.feedback), run.totals.queries_on_key) == ("none", 0)


@pytest.fixture
def every_other_label_wrong(tmp_path):
    labels = linear_logits(pictures(12)).argmax(1)
    rows = [(f"{index:03}", (label + 3 * (index % 2)) % 10) for index, label in enumerate(labels)]
    return write_labels(tmp_path / "labels.csv", rows)


def test_count_takes_the_first_that_pass(victim, images, every_other_label_wrong, tmp_path):
    attack(victim, images, tmp_path / "run", labels=every_other_label_wrong, count=3)
    skipped = {name: each.status == "skipped" for name, each in results(tmp_path / "run").items()}
    assert skipped == {"000": False, "001": True, "002": False, "003": True, "004": False}


def test_a_plan_carries_skips_and_targets(victim, images, every_other_label_wrong, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    attack(victim, images, first, labels=every_other_label_wrong, count=3, targeted=True)
    attack(victim, images, second, attack="nes", plan=first, targeted=True, seed=5)
    planned = [
        {name: (each.status == "skipped", each.target) for name, each in results(run).items()}
        for run in (first, second)
    ]
    assert planned[0] == planned[1]


def test_a_plan_does_not_excuse_a_victim_that_is_wrong(victim, images, tmp_path):
    attack(victim, images, tmp_path / "first", count=3)
    plan = (tmp_path / "first/plan.jsonl").read_text()
    right = linear_logits(pictures(1)).argmax()
    wrong = plan.replace(f'"label":{right}', f'"label":{(right + 1) % 10}', 1)
    wrong = wrong.replace('"right_on":["', '"right_on":["another victim ')
    (tmp_path / "plan.jsonl").write_text(wrong)
    attack(victim, images, tmp_path / "second", plan=tmp_path / "plan.jsonl")
    assert results(tmp_path / "second")["000"].status == "skipped"


def test_a_plan_of_other_images_is_refused(victim, images, tmp_path):
    attack(victim, images, tmp_path / "first", count=3)
    others = write_pictures(tmp_path / "others", pictures(3, seed=1))
    with pytest.raises(UsageError, match=r"000\.png is not the image"):
        attack(victim, others, tmp_path / "second", plan=tmp_path / "first")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_a_rival_for_the_core_is_felt():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        asleep = Contention()
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                time.sleep(0.3)
                assert not asleep.is_felt()
                working, until = Contention(), time.thread_time() + 0.6
                while time.thread_time() < until:
                    pass
                assert working.is_felt()
            finally:
                rival.kill()
    finally:
        os.sched_setaffinity(0, cores)
