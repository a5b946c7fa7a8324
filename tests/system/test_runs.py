"""Whole runs over HTTP, through the Python API."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from blackrange_attacker import RunFolder, UsageError, verify_run
from blackrange_shared.keys_file import read_keys
from tests.support.kit import linear_logits, pictures, source, usage, write_pictures
from tests.support.relay import lossy_relay
from tests.support.runs import attack, outcomes, results, write_labels

LABELS = linear_logits(pictures(12)).argmax(1)
COUSIN = {"surrogates": [source("cousin")], "data_quality": "partial"}
RUNS = {
    "square": {"queries": 300},
    "square top-1": {"feedback": "top-1", "queries": 300},
    "square targeted": {"targeted": True, "queries": 2000, "eps": "24/255"},
    "rays": {"attack": "rays", "queries": 1000},
    "rays under a richer key": {"attack": "rays", "feedback": "top-5", "queries": 1000},
    "mi-fgsm": {"attack": "mi-fgsm", "iterations": 10, **COUSIN},
    "mi-fgsm targeted": {
        "attack": "mi-fgsm",
        "iterations": 20,
        "targeted": True,
        "eps": "24/255",
        **COUSIN,
    },
    "hybrid-square": {"attack": "hybrid-square", "eps": "4/255", "queries": 500, **COUSIN},
    "hybrid-square targeted": {
        "attack": "hybrid-square",
        "targeted": True,
        "queries": 1000,
        **COUSIN,
    },
}


@pytest.mark.parametrize("name", RUNS)
def test_saved_successes_fool_the_model_within_eps_and_all_counts_agree(
    victim, images, tmp_path, name
):
    keys = list(read_keys(victim.keys_file))
    before = {key: usage(victim, key) for key in keys}
    run = attack(victim, images, tmp_path, **RUNS[name])
    spent = {key: count for key in keys if (count := usage(victim, key) - before[key])}

    assert run.summary.success.successes >= 9
    for result in results(tmp_path).values():
        assert result.queries <= (run.threat_model.budget.queries or 0)
        if result.status == "success":
            original, adversarial = (
                np.asarray(Image.open(tmp_path / shelf / f"{result.id}.png"))
                for shelf in ("originals", "adversarial")
            )
            assert (original == pictures(12)[int(result.id)]).all()
            change = np.abs(adversarial.astype(int) - original).max()
            assert change / 255 == result.distance <= run.threat_model.eps
            label = linear_logits([adversarial]).argmax()
            assert label != result.label == LABELS[int(result.id)]
            assert result.target in (None, label)
    assert len(list(tmp_path.glob("adversarial/*"))) == run.summary.success.successes

    expected = {"referee": run.totals.referee_queries}
    if "mi-fgsm" not in name:
        expected[str(run.threat_model.feedback)] = run.totals.queries
    assert spent == expected
    assert not verify_run(tmp_path, victim.access).faults


def test_the_hybrid_needs_fewer_queries_than_square_alone(victim, images, tmp_path):
    hard = {"targeted": True, "queries": 300}
    plain = attack(victim, images, tmp_path / "plain", **hard)
    hybrid = attack(victim, images, tmp_path / "hybrid", attack="hybrid-square", **hard, **COUSIN)
    assert hybrid.summary.mean_queries < plain.summary.mean_queries / 2
    assert {result.iterations for result in results(tmp_path / "hybrid").values()} == {40}


def test_the_run_records_its_threat_model_and_no_secret(victim, images, tmp_path):
    attack(victim, images, tmp_path, feedback="top-3", eps="0.05", limit=2)
    recorded = json.loads((tmp_path / "run.json").read_text())
    assert recorded["threat_model"] == {
        "feedback": "top-3",
        "data_quality": "none",
        "data_quantity": "insufficient",
        "surrogates": [],
        "targeted": False,
        "norm": "linf",
        "eps": 12 / 255,
        "pixels": "uint8",
        "budget": {"queries": 60, "seconds": None, "iterations": None},
    }
    assert recorded["sittings"][0]["key"] == "top-5"
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [s for s in read_keys(victim.keys_file).values() if s.encode() in stored]


def test_results_depend_on_the_seed_but_not_on_batch_size_order_or_company(
    victim, images, tmp_path
):
    hard = {"targeted": True, "eps": "24/255", "queries": 150}
    attack(victim, images, tmp_path / "plain", **hard)
    backwards = write_labels(
        tmp_path / "labels.csv", [(f"{i:03}", LABELS[i]) for i in range(12)][::-1]
    )
    attack(victim, images, tmp_path / "backwards", labels=backwards, batch=5, **hard)
    attack(victim, images, tmp_path / "alone", offset=7, limit=1, **hard)
    attack(victim, images, tmp_path / "reseeded", seed=1, **hard)
    plain = outcomes(tmp_path / "plain")
    assert outcomes(tmp_path / "backwards") == plain != outcomes(tmp_path / "reseeded")
    assert outcomes(tmp_path / "alone")[0] == {"007": plain[0]["007"]}


def test_lost_answers_change_neither_the_results_nor_the_count(victim, images, tmp_path):
    attack(victim, images, tmp_path / "direct")
    before = usage(victim, "full-vector"), usage(victim, "referee")
    with lossy_relay(victim.url, every=7) as (url, lost):
        run = attack(victim, images, tmp_path / "lossy", access={"url": url})
    assert len(lost) > 3
    assert outcomes(tmp_path / "lossy") == outcomes(tmp_path / "direct")
    assert usage(victim, "full-vector") - before[0] == run.totals.queries
    assert usage(victim, "referee") - before[1] == run.totals.referee_queries


def test_a_proxy_variable_does_not_catch_loopback(victim, images, tmp_path, monkeypatch):
    with lossy_relay(victim.url, every=1) as (url, lost):
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, url)
        assert attack(victim, images, tmp_path, limit=1).finished
    assert not lost


def test_with_one_key_the_referees_queries_are_reported_apart(victim, images, tmp_path):
    before = usage(victim, "top-1")
    only = {"keys_file": None, "key": read_keys(victim.keys_file)["top-1"]}
    totals = attack(victim, images, tmp_path, feedback="top-1", access=only).totals
    assert totals.referee_queries > 12
    assert (
        usage(victim, "top-1") - before
        == totals.queries_on_key
        == totals.queries + totals.referee_queries
    )


def test_a_float32_key_keeps_results_losslessly(victim, images, tmp_path):
    run = attack(victim, images, tmp_path, eps="0.05", queries=300, access={"key_name": "float"})
    assert run.threat_model.eps == pytest.approx(0.05)
    adversarial = np.load(next(tmp_path.glob("adversarial/*.npy")))
    assert adversarial.dtype == np.float32
    distances = [r.distance for r in results(tmp_path).values() if r.status == "success"]
    assert distances == pytest.approx([0.05] * len(distances), abs=1e-6)
    assert not verify_run(tmp_path, victim.access).faults


def test_a_lucky_answer_from_a_random_victim_is_no_success(victim, tmp_path):
    sturdy = pictures(60)[np.diff(np.sort(linear_logits(pictures(60))))[:, -1] > 3][:8]
    images = write_pictures(tmp_path / "images", sturdy)
    labels = [(f"{i:03}", label) for i, label in enumerate(linear_logits(sturdy).argmax(1))]
    options = {"model": "noisy", "eps": "1/255", "labels": write_labels(tmp_path / "l.csv", labels)}
    run = attack(victim, images, tmp_path / "run", **options)
    lucky = [r for r in results(tmp_path / "run").values() if r.confirmed_rate is not None]
    assert run.summary.success.successes == 0
    assert lucky
    assert all(r.confirmed_rate < 0.5 and "when asked again" in r.reason for r in lucky)
    assert {(r.queries, r.distance) for r in lucky} == {(60, None)}


def test_two_classes_one_channel_and_an_oblong_input(victim, images, tmp_path):
    run = attack(
        victim, images, tmp_path / "run", model="odd", targeted=True, eps="32/255", queries=400
    )
    assert run.summary.success.successes >= 10
    assert RunFolder(tmp_path / "run").picture("originals", "000").shape == (6, 10, 3)
    with pytest.raises(UsageError, match="all 2 classes"):
        attack(victim, images, tmp_path / "refused", model="odd", feedback="top-2")


def test_bad_and_misjudged_images_are_reported_and_the_rest_run(victim, images, tmp_path):
    folder = shutil.copytree(images, tmp_path / "images")
    (folder / "000.png").write_bytes((folder / "000.png").read_bytes()[:100])
    Image.new("1", (9000, 9000)).save(folder / "001.png")
    rows = [(f"{i:03}", LABELS[i]) for i in (0, 1, 3, 4)] + [("002", (LABELS[2] + 3) % 10)]
    run = attack(
        victim, folder, tmp_path / "run", labels=write_labels(tmp_path / "l.csv", rows), limit=6
    )
    found = results(tmp_path / "run")
    assert "000.png is unusable" in found["000"].reason
    assert "more than 64,000,000 pixels" in found["001"].reason
    assert (found["002"].status, found["002"].queries, found["005"].status) == (
        "skipped",
        0,
        "skipped",
    )
    assert (run.summary.errors, run.summary.skipped, run.summary.success.of) == (2, 2, 2)


def test_labels_counted_from_one_stop_the_run_and_leave_the_folder_usable(victim, images, tmp_path):
    rows = [(f"{i:03}", label + 1) for i, label in enumerate(LABELS) if label < 9]
    labels = write_labels(tmp_path / "labels.csv", rows)
    with pytest.raises(UsageError, match="off by one, so give --label-base 1"):
        attack(victim, images, tmp_path / "run", labels=labels)
    run = attack(victim, images, tmp_path / "run", labels=labels, label_base=1)
    assert run.summary.success.of == len(rows)


def test_a_background_class_is_named_as_the_cause(victim, images, tmp_path):
    rows = [(f"{i:03}", label - 1) for i, label in enumerate(LABELS) if label > 0]
    with pytest.raises(UsageError, match="background class"):
        attack(victim, images, tmp_path / "run", labels=write_labels(tmp_path / "l.csv", rows))


def test_targets_come_from_the_file_or_from_classes_at_hand(victim, images, tmp_path):
    rows = [(f"{i:03}", label, (label + 1) % 10) for i, label in enumerate(LABELS)]
    options = {"labels": write_labels(tmp_path / "l.csv", rows), "targeted": True, "queries": 1}
    attack(victim, images, tmp_path / "file", **options)
    assert all(r.target == (r.label + 1) % 10 for r in results(tmp_path / "file").values())
    attack(victim, images, tmp_path / "hand", targets="at-hand", **options)
    for subject in RunFolder(tmp_path / "hand").plan():
        assert subject.label != subject.target == LABELS[int(subject.start)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attack": "sqare"}, "Did you mean 'square'"),
        ({"model": "linaer"}, "Did you mean 'linear'"),
        ({"feedback": "hard-label"}, "needs at least top-1 .*rays"),
        ({"feedback": "top-5", "targeted": True}, "needs at least full-vector"),
        ({"attack": "rays", "targeted": True}, "no targeted form"),
        ({"attack": "rays", "norm": "l2"}, "no l2 form"),
        ({"attack": "mi-fgsm"}, "needs a --surrogate"),
        ({"attack": "mi-fgsm", "surrogates": [source("cousin")], "eps": "8"}, "8/255"),
        ({"parameters": {"start_aera": 1}}, "Did you mean 'start_area'"),
        ({"parameters": {"start_area": "7"}}, "start_area: .* less than or equal to 1"),
        ({"access": {"key_name": "top-1"}}, "No key at hand gets full-vector"),
        ({"targeted": True, "labels": [("000", 3, 3)]}, "target of 000.png is its own label"),
    ],
)
def test_what_cannot_work_is_refused_before_any_query(victim, images, tmp_path, settings, message):
    if "labels" in settings:
        settings = settings | {"labels": write_labels(tmp_path / "l.csv", settings["labels"])}
    before = usage(victim, "referee")
    with pytest.raises(UsageError, match=message):
        attack(victim, images, tmp_path / "run", **settings)
    assert usage(victim, "referee") == before
    assert not (tmp_path / "run" / "run.json").exists()


def test_verify_finds_each_kind_of_false_success(victim, images, tmp_path):
    attack(victim, images, tmp_path, queries=300)
    missing, harmless, distant, forged = sorted(tmp_path.glob("adversarial/*"))[:4]
    missing.unlink()
    shutil.copy(tmp_path / "originals" / harmless.name, harmless)
    pixels = np.array(Image.open(distant))
    pixels[0, 0, 0] = pictures(12)[int(distant.stem)][0, 0, 0] + 13
    Image.fromarray(pixels).save(distant)
    shutil.copy(forged, tmp_path / "originals" / forged.name)
    faults = verify_run(tmp_path, victim.access).faults
    expected = {
        missing: "unusable",
        harmless: "0% of fresh",
        distant: "past ε",
        forged: "already wrong",
    }
    assert len(faults) == 4
    assert all(words in faults[path.stem] for path, words in expected.items())
