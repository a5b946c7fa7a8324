"""From a sweep file to its jobs. Nothing here sends a query."""

import shutil

import pytest

from blackrange_attacker import UsageError, read_sweep
from blackrange_attacker.sweeps.estimate import estimate
from blackrange_attacker.sweeps.jobs import expand
from tests.support.kit import blackrange, source, usage


def jobs_of(path):
    return expand(read_sweep(path), path.parent / "out").jobs


def test_lists_are_crossed(write_sweep):
    jobs = jobs_of(write_sweep("[[runs]]\nattack = ['square', 'nes']\nseed = [0, 1, 2]"))
    assert [(job.settings.attack, job.settings.seed) for job in jobs] == [
        (attack, seed) for attack in ("square", "nes") for seed in range(3)
    ]
    assert len({job.name for job in jobs}) == 6


def test_it_takes_a_list_of_lists_to_cross_surrogates(write_sweep):
    runs = "[[runs]]\nattack = 'mi-fgsm'\nsurrogates = "
    assert [job.settings.surrogates for job in jobs_of(write_sweep(runs + "['a', 'b']"))] == [
        ("a", "b")
    ]
    crossed = jobs_of(write_sweep(runs + "[['a'], ['a', 'b']]"))
    assert [job.settings.surrogates for job in crossed] == [("a",), ("a", "b")]


def test_what_an_attack_cannot_use_does_not_repeat_it(write_sweep):
    runs = "[[runs]]\nattack = ['square', 'mi-fgsm']\nsurrogates = [['a'], ['b']]\nqueries = [5, 9]"
    jobs = jobs_of(write_sweep(runs))
    assert [(job.settings.queries, job.settings.surrogates) for job in jobs] == [
        (5, ()),
        (None, ("a",)),
        (None, ("b",)),
        (9, ()),
    ]


def test_impossible_crossings_are_left_out_and_named(write_sweep, tmp_path):
    runs = "[[runs]]\nattack = ['square', 'rays']\nfeedback = ['hard-label', 'top-1']"
    expansion = expand(read_sweep(write_sweep(runs)), tmp_path)
    assert len(expansion.jobs) == 3
    assert expansion.left_out == ["square, untargeted under linf, with hard-label"]


def test_false_takes_a_default_back(write_sweep):
    (job,) = jobs_of(write_sweep("[[runs]]\nattack = 'square'\nqueries = false\nseconds = 2"))
    assert (job.intent.budget.queries, job.intent.budget.seconds) == (None, 2)


def test_a_dotted_parameter_needs_no_quotes(write_sweep):
    runs = "[[runs]]\nattack = 'hybrid-square'\nsurrogates = 'a'\nparameters = "
    quoted = jobs_of(write_sweep(runs + "{ 'transfer.step' = 'eps/4' }"))
    assert jobs_of(write_sweep(runs + "{ transfer.step = 'eps/4' }"))[0].name == quoted[0].name


def test_a_name_outlives_a_move_and_new_runs(tmp_path):
    text = "[[runs]]\nattack = 'square'\nmodel = '../m'\nimages = 'photos'\neps = '8/255'\n"
    (first := tmp_path / "sweep.toml").write_text(text)
    (tmp_path / "moved").mkdir()
    (second := tmp_path / "moved/sweep.toml").write_text(text + text.replace("square", "nes"))
    (before,), (after, _) = jobs_of(first), jobs_of(second)
    assert before.name == after.name
    assert "/" not in before.name
    assert after.settings.images == tmp_path / "moved/photos"


@pytest.mark.parametrize("save", [b"\xef\xbb\xbf".__add__, lambda t: t.replace(b"\n", b"\r\n")])
def test_a_file_as_windows_saves_it(write_sweep, save):
    path = write_sweep("[[runs]]\nattack = 'square'\n")
    clean = jobs_of(path)
    path.write_bytes(save(path.read_bytes()))
    assert [job.settings for job in jobs_of(path)] == [job.settings for job in clean]


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ("[[runs]]\nattack = 'sqare'", "number 1: There is no attack 'sqare'. Did you mean"),
        ("[[runs]]\nattack = 'square'\nquerys = 3", "Did you mean 'queries'"),
        ("[[run]]\nattack = 'square'", "Did you mean 'runs'"),
        ("[[runs]]\nattack = 'square'\nfeedback = 'hard-label'", "needs at least top-1"),
        ("[[runs]]\nattack = 'square'\nparameters = { area = 1 }", "'area' is unknown"),
        ("[[runs]]\nattack = 'auto'", "auto needs a feedback"),
        ("[[runs]]\nattack = []", "empty list"),
        ("[[runs]]\nattack = 'square'\neps = 8", "8/255"),
        ("[[runs]]\nattack = 'square'\nimages = 'scenario:test'", r"needs a \[scenario\]"),
        ("[[runs]]\nattack = square", "line 11"),
        (f"[[runs]]\nseed = {list(range(200))}\nlimit = {list(range(1, 200))}", "at most 10,000"),
    ],
    ids=lambda text: text[-25:],
)
def test_mistakes_are_named(write_sweep, runs, message):
    with pytest.raises(UsageError, match=message):
        jobs_of(write_sweep(runs))


def test_the_estimate_is_images_times_budget(write_sweep, tmp_path):
    runs = f"""
    [[runs]]
    attack = 'square'
    offset = 2
    [[runs]]
    attack = 'mi-fgsm'
    surrogates = '{source("cousin")}'
    seconds = 1.5
    count = 4
    """
    estimates = estimate(jobs_of(path := write_sweep(runs)), read_sweep(path), tmp_path / "out")
    assert [(each.queries, each.local_seconds) for each in estimates] == [(600, None), (0, 6)]


def test_a_dry_run_sends_and_writes_nothing(write_sweep, victim, images, tmp_path):
    path, before = write_sweep("[[runs]]\nattack = ['square', 'nes']"), usage(victim, "referee")
    shutil.copytree(images, tmp_path / "few", ignore=shutil.ignore_patterns("00*"))
    done = blackrange("sweep", path, "--out=out", "--dry-run", "--images=few", cwd=tmp_path)
    assert "At most 240 queries" in done.stdout
    assert not (tmp_path / "out").exists()
    assert usage(victim, "referee") == before


def test_a_dry_run_on_an_api_gives_its_time_and_price(images, tmp_path):
    (tmp_path / "api.toml").write_text(
        "preset = 'label-score'\nurl = 'http://127.0.0.1:9/'\nfeedback = 'top-1'\nclasses = 10\n"
        "input_size = [16, 16]\nmax_queries = 1000\nrate = 2\nprice = 0.01\n"
    )
    (tmp_path / "sweep.toml").write_text(
        "server.api = 'api.toml'\n[[runs]]\nattack = 'square'\nfeedback = 'top-1'\n"
        f"model = 'api'\nimages = '{images}'\neps = '8/255'\nqueries = 94\n"
    )
    shown = blackrange("sweep", "sweep.toml", "--out=out", "--dry-run", cwd=tmp_path).stdout
    assert "At most 1,200 queries: 10 min at the rate limit." in shown
    assert "that is 12." in shown
    assert "max_queries, 1,000," in shown
