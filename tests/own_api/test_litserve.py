"""Whole runs against a real third-party server."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from blackrange_attacker import Access, BlackrangeError, RunFolder, Settings, run_attack, verify_run
from tests.own_api.described import TOKEN, api_file, ask, spent
from tests.support.kit import (
    blackrange,
    free_port,
    linear_logits,
    pictures,
    softmax,
    wait_for,
    write_pictures,
)
from tests.support.models import linear_weights
from tests.support.runs import outcomes, results

KSERVE = {
    "preset": "kserve-v2",
    "feedback": "full-vector",
    "batch": 8,
    "request": {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]},
    "answer": {"scale": "logits"},
}


def in_json(form):
    body = {"form": form, "images": [{"b64": "{image}"}]}
    return {
        "batch": 4,
        "request": {"encoding": "json", "body": body},
        "answer": {"each": "results"},
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("litserve"), free_port()
    np.save(folder / "weights.npy", linear_weights())
    (folder / "seen").touch()
    process = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("litserve_app.py"), folder, str(port)],
        env=os.environ | {"LIT_SERVER_API_KEY": TOKEN},
        start_new_session=True,
    )

    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            url, headers = f"http://127.0.0.1:{port}/health", {"X-API-Key": TOKEN}
            return httpx.get(url, headers=headers, trust_env=False, verify=False).is_success

    try:
        wait_for(is_ready)
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{port}/predict", seen=lambda: (folder / "seen").stat().st_size
        )
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def attack(path, images, out, **settings):
    defaults = {"attack": "square", "eps": "12/255", "queries": 40, "feedback": "top-3", "limit": 4}
    asked = Settings(model="shop", images=images, **defaults | settings)
    return run_attack(asked, Access(api=path), out)


def test_the_kserve_preset_gives_the_models_own_probabilities(server, tmp_path):
    images = pictures(11)
    answers = ask(api_file(tmp_path, server.url, **KSERVE), images, "full-vector")
    given = np.stack([answer.probabilities for answer in answers])
    assert given == pytest.approx(softmax(linear_logits(images)), abs=1e-4)


def test_a_list_that_is_short_of_k_is_padded(server, tmp_path):
    images = pictures(6)
    answers = ask(api_file(tmp_path, server.url, **in_json("confident")), images)
    best = -np.sort(-softmax(linear_logits(images)))[:, :3]
    assert (best < 0.05).any()
    for answer, scores in zip(answers, best, strict=True):
        assert answer.probabilities == pytest.approx(np.where(scores < 0.05, 0, scores))
        assert list(answer.labels == -1) == list(scores < 0.05)


def test_too_few_results_for_a_batch_stop_the_run(server, tmp_path):
    with pytest.raises(BlackrangeError, match="1 results for 4 images"):
        ask(api_file(tmp_path, server.url, **in_json("first")), pictures(4))


def test_the_command_attacks_counts_and_verifies_and_keeps_no_secret(server, images, tmp_path):
    path = api_file(
        tmp_path, server.url, price=0.5, request={"encoding": "multipart", "field": "upload"}
    )
    before, out = server.seen(), tmp_path / "run"
    options = ["--feedback=top-3", "--eps=12/255", "--queries=40", "--limit=4"]
    lingering = os.environ | {"BLACKRANGE_KEY": "other", "BLACKRANGE_URL": "http://127.0.0.1:1"}
    done = blackrange(
        "attack", "square", "--api", path, "--images", images, "--out", out, *options, env=lingering
    )
    assert done.returncode == 0, done.stderr
    run = RunFolder(out).run()
    assert run.totals.queries_on_key == spent(path) == server.seen() - before
    assert (run.sittings[0].counted_by, run.sittings[0].price) == ("client", 0.5)
    fooled = [result for result in results(out).values() if result.status == "success"]
    assert fooled
    for result in fooled:
        picture = RunFolder(out).picture("adversarial", result.id)
        assert linear_logits([picture]).argmax() != result.label
    checked = blackrange("verify", out, "--api", path)
    assert f"All {len(fooled)} successes hold" in checked.stdout
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(TOKEN.encode() in content for content in [*written, done.stdout.encode()])


def test_the_cap_holds_over_resumes_and_raising_it_finishes_the_same_run(server, images, tmp_path):
    (tmp_path / "free").mkdir()
    attack(api_file(tmp_path / "free", server.url, **KSERVE), images, tmp_path / "whole")
    before, cap = server.seen(), spent(tmp_path / "free/shop.toml") // 2
    for _ in range(2):
        with pytest.raises(BlackrangeError, match="max_queries"):
            attack(
                api_file(tmp_path, server.url, **KSERVE, max_queries=cap), images, tmp_path / "run"
            )
        assert cap - 10 <= server.seen() - before <= cap
    run = attack(path := api_file(tmp_path, server.url, **KSERVE), images, tmp_path / "run")
    assert outcomes(tmp_path / "run") == outcomes(tmp_path / "whole")
    assert run.totals.queries_on_key == spent(path) == server.seen() - before
    with pytest.raises(BlackrangeError, match="cap is reached"):
        verify_run(
            tmp_path / "run", Access(api=api_file(tmp_path, server.url, **KSERVE, max_queries=cap))
        )


def test_an_image_on_which_the_server_raises_costs_that_image_only(server, tmp_path):
    images = write_pictures(
        tmp_path / "images", [*pictures(3), np.full((16, 16, 3), 255, np.uint8)]
    )
    before, path = server.seen(), api_file(tmp_path, server.url, **in_json("all"))
    run = attack(path, images, tmp_path / "run")
    assert [name for name, r in results(tmp_path / "run").items() if r.status == "error"] == ["003"]
    assert run.summary.success.of == 3
    assert run.totals.queries_on_key == spent(path) == server.seen() - before


def test_a_wrong_secret_is_reported_after_one_try(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", "a-wrong-secret")
    with pytest.raises(BlackrangeError, match="401 Unauthorized"):
        ask(path := api_file(tmp_path, server.url, **in_json("all")), pictures(1))
    assert spent(path) == 1


def test_a_request_that_the_server_cannot_decode_is_not_blamed_on_the_images(server, tmp_path):
    path = api_file(tmp_path, server.url, request={"encoding": "multipart", "field": "wrong"})
    with pytest.raises(BlackrangeError, match="500 Internal Server Error"):
        ask(path, pictures(1))
