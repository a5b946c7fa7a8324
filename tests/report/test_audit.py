"""Each rule fires, alone, on a comparison built to break it, and none does on its sound twin."""

import pytest

from blackrange_attacker.report.audit import RULES
from blackrange_attacker.report.building import build_report
from blackrange_attacker.runs.intent import resolve
from blackrange_attacker.runs.settings import Settings
from tests.support.made_up_runs import MACHINE, NEVER, made_up, spread


def run(attack, costs, **settings):
    costs = spread(costs) if isinstance(costs, int) else costs
    return {"attack": attack, "costs": costs} | settings


def transfer(attack, solved, **settings):
    return run(attack, [2] * solved + [NEVER] * (40 - solved), **settings)


def learner(amount):
    cell = "partial", "insufficient"
    return [
        run("hybrid-square", 10, learn="train", amount=amount, cell=cell),
        run("square", 50, amount=amount, cell=cell),
    ]


LABELS = [run("rays", 100), run("adba", 50)]
SCORES = [run("square", 30), run("nes", 90)]
HYBRIDS = [run("hybrid-square", 5), run("ods-rgf", 15)]
EQUAL_TIME = [transfer("mi-fgsm", 10, seconds=4), transfer("vmi-fgsm", 30, seconds=4, pace=0.2)]
STOPS = {"parameters": {"stop": "local-success"}, "seconds": 4}
SLOW = [run("rays", 100), run("bayesopt", 30, feedback="hard-label", pace=0.1)]
FROZEN = SLOW[1] | {"seconds": 0.9}

CASES = {
    "across-threat-models": (
        [run("square", 30), run("rays", 100)],
        [run("square", 30), run("rays", 100, feedback="full-vector")],
    ),
    "missing-baseline": (SCORES, SCORES + LABELS[:1]),
    "missing-baseline, no surrogates": (HYBRIDS, HYBRIDS + SCORES[:1]),
    "missing-baseline, no data": (
        [learner(20)[0], learner(200)[0]],
        [*learner(20), *learner(200)],
    ),
    "missing-hybrid": (
        [run("gfcs", 5), HYBRIDS[1], SCORES[0]],
        [run("gfcs", 2), *HYBRIDS, SCORES[0]],
    ),
    "missing-hybrid, with a learnt surrogate": (
        [run("gfcs", 5, learn="synthesise"), SCORES[0], LABELS[0]],
        [run("relay", 5, learn="synthesise", feedback="full-vector"), SCORES[0], LABELS[0]],
    ),
    "no-data-ablation": (learner(200), learner(200) + learner(20)),
    "unpaired": (
        [LABELS[0], run("adba", 50, ids=map(str, range(40)))],
        [LABELS[0], run("adba", spread(50, 80))],
    ),
    "unequal-time": (
        [transfer("mi-fgsm", 10, iterations=10), transfer("vmi-fgsm", 30, iterations=10, pace=0.2)],
        EQUAL_TIME,
    ),
    "still-rising": (
        [run("rays", 900), LABELS[1]],
        [run("rays", [*spread(100, 20), *[NEVER] * 20]), LABELS[1]],
    ),
    "still-rising, in iterations": (
        [run("mi-fgsm", 12, iterations=10)],
        [run("mi-fgsm", 12, iterations=10), run("mi-fgsm", 12, iterations=200)],
    ),
    "still-rising, in time": (
        [run("rays", 100, seconds=0.1)],
        [run("rays", 100, seconds=0.1), run("rays", 100, seconds=1)],
    ),
    "local-stop": ([transfer("mi-fgsm", 5, **STOPS), EQUAL_TIME[1]], EQUAL_TIME),
    "ranking-flips": (SLOW, SLOW + [each | {"seconds": 0.9} for each in SLOW[:1]] + [FROZEN]),
    "ranking-flips, under a limit never reached": (
        [each | {"seconds": 3600} for each in SLOW],
        [SLOW[0] | {"seconds": 0.9}, FROZEN],
    ),
    "ranking-flips, unless queries are the slower part": (
        SLOW,
        [each | {"sitting": {"rate": 1}} for each in SLOW],
    ),
    "too-easy": (
        [transfer("mi-fgsm", 40, seconds=4), transfer("glimpse", 39, seconds=4)],
        # All succeed here too, but not at the same price.
        LABELS,
    ),
    "too-few-images": (
        [run("rays", [90, 80, 9, 70, 99]), run("adba", [9, 8, 10, 7, 9])],
        [run("rays", [90, 80, 9, 70, 99] * 8), run("adba", [9, 8, 10, 7, 9] * 8)],
    ),
    "too-few-images, for any test": (
        [run("rays", [12] * 5), run("adba", [10] * 5)],
        [run("rays", [12] * 7), run("adba", [10] * 7)],
    ),
    "too-few-images, in success": (
        [transfer("mi-fgsm", 20, seconds=4), transfer("glimpse", 25, seconds=4)],
        [transfer("mi-fgsm", 20, seconds=4), transfer("glimpse", 21, seconds=4)],
    ),
    "uneven-hardware": (
        [LABELS[0], LABELS[1] | {"sitting": {"hardware": MACHINE | {"cores": 64}}}],
        LABELS,
    ),
    "uneven-hardware, busy": ([LABELS[0], LABELS[1] | {"sitting": {"contended": True}}], LABELS),
    "incomplete": ([LABELS[0], LABELS[1] | {"record": {"finished": False}}], LABELS),
    "incomplete, crashed": ([run("rays", [*spread(100), None])], LABELS[:1]),
}


def raised(folder, runs):
    for number, each in enumerate(runs):
        made_up(folder / str(number), **each)
    return {f.rule.name: f.flags for f in build_report([folder]).findings if f.flags}


def test_every_rule_has_a_case():
    assert {name.split(",")[0] for name in CASES} == {rule.name for rule in RULES}


@pytest.mark.parametrize("case", CASES)
def test_a_rule_fires_alone_and_is_silent_on_the_sound_twin(tmp_path, case):
    broken, sound = CASES[case]
    flags = raised(tmp_path / "broken", broken)
    assert list(flags) == [case.split(",")[0]]
    assert all(flag.evidence and flag.commands for flag in flags.popitem()[1])
    assert raised(tmp_path / "sound", sound) == {}


@pytest.mark.parametrize(
    "lone",
    [
        run("cgba", 50, norm="l2"),
        run("square", 50, norm="l2", targeted=True),
        run("squeeze", 50, targeted=True),
        run("pattern", 1),
        run("generator", 1, learn="generator", amount=20),
        run("glimpse", 1, learn="extract", feedback="top-1", amount=20),
        run("mi-fgsm+square", 50, learn="extract", amount=20, parameters={"learn.queries": 9}),
        run("relay", 50, feedback="hard-label", norm="l2"),
    ],
    ids=lambda lone: lone["attack"],
)
def test_commands_ask_only_for_what_an_attack_can_do(tmp_path, lone):
    flags = raised(tmp_path, [lone, run("adba", 50, model="another")])
    for rerun in (rerun for found in flags.values() for flag in found for rerun in flag.reruns):
        changed = rerun.source.run.settings | rerun.changes
        settings = Settings(**{name: value for name, value in changed.items() if value is not None})
        attack = resolve(settings, None).attack
        assert attack.uses_surrogates or not settings.learn
        assert (attack.name == "generator") == (settings.learn == "generator")
        assert (settings.data_limit or 10) >= 10


def test_a_rule_with_nothing_to_look_at_is_no_pass(tmp_path):
    made_up(tmp_path / "a", "fgsm", [1, NEVER], iterations=1)
    checked = {
        finding.rule.name for finding in build_report([tmp_path]).findings if finding.checked
    }
    assert checked == {"across-threat-models", "local-stop", "incomplete"}


def test_one_attack_under_many_threat_models_is_no_comparison_across_them(tmp_path):
    runs = [run("rays", 50, eps=f"{eps}/255", model=model) for eps in (4, 8) for model in "ab"]
    assert raised(tmp_path, runs) == {}


def test_a_hard_setting_excuses_an_easy_one(tmp_path):
    easy = [each | {"eps": "32/255"} for each in CASES["too-easy"][0]]
    hard = [transfer("mi-fgsm", 5, seconds=4), transfer("glimpse", 30, seconds=4)]
    assert raised(tmp_path, easy + hard) == {}
