"""Images that get no answer, quota kept for the referee, and verdicts on a random victim."""

from itertools import cycle, repeat

import numpy as np
import pytest

from blackrange_attacker import BlackrangeError
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.engine.engine import Engine
from blackrange_attacker.engine.trial import Trial
from blackrange_attacker.victim.client import Client, Withheld
from blackrange_attacker.victim.referee import Referee
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, HardLabel, Level
from blackrange_shared.wire import Limits, Usage
from tests.support.kit import FunctionOracle, drive, linear_logits, pictures, task_for

ORIGINAL = pictures(1)[0]
GOAL = Goal(int(linear_logits([ORIGINAL]).argmax()))


class Silent(FunctionOracle):
    def __init__(self, withheld, level=FULL_VECTOR):
        super().__init__(level=level)
        self.withheld = withheld

    def ask(self, images):
        return [self.withheld for _ in super().ask(images)]


def for_ever(task, rng, heard=None):
    while True:
        answer = yield task.original
        if heard is not None:
            heard.append(answer)


@pytest.mark.parametrize("level", [HARD_LABEL, Level("top-k", 3), FULL_VECTOR])
@pytest.mark.parametrize("goal", [Goal(2), Goal(2, 5)])
def test_a_refusal_is_counted_and_reads_as_no_progress(level, goal):
    heard, task = [], task_for(ORIGINAL, goal, Budget(7), level=level)
    trial = drive(lambda *given: for_ever(*given, heard), task, Silent(Withheld("refused", True)))
    assert (trial.queries, trial.refused, trial.evidence.picture) == (7, 7, None)
    assert heard[0].refused
    assert not goal.met(heard[0])
    assert goal.gain(heard[0]) <= (0 if level == HARD_LABEL else -700)


def test_the_models_failures_are_not_counted_and_soon_end_the_image():
    trial = drive(
        for_ever, task_for(ORIGINAL, GOAL, Budget(500)), Silent(Withheld("failed", False))
    )
    assert (trial.queries, trial.refused) == (0, 0)
    assert trial.reason == "the model failed on 10 of its queries"


@pytest.mark.parametrize("overlap", [False, True])
def test_quota_is_kept_back_for_a_referee_on_the_same_key(overlap):
    oracle, task = FunctionOracle(quota=50), task_for(ORIGINAL, GOAL, Budget(20))
    trials = (Trial(str(each), task, lambda: for_ever(task, None)) for each in range(5))
    engine, ended = Engine(oracle, images_in_flight=5, batch=8, overlap=overlap, kept_back=5), []
    with pytest.raises(BlackrangeError, match="5 queries kept"):
        ended.extend(engine.run(trials))
    assert ([trial.queries for trial in ended], oracle.quota_left()) == ([20, 20], 5)


class Scripted(Client):
    def __init__(self, labels):
        super().__init__(None)
        self.usage = Usage(key="k", feedback="hard-label", queries=0, limits=Limits())
        self.labels, self.asked = labels, 0

    def ask(self, model, level, images):
        self.asked += len(images)
        labels = [next(self.labels) for _ in images]
        return [Withheld("refused", True) if each is None else HardLabel(each) for each in labels]

    def details(self, model):
        raise NotImplementedError

    def _room(self, image_bytes):
        return 32


@pytest.mark.parametrize(
    ("labels", "searched", "asked", "rate", "holds"),
    [
        (repeat(1), True, 5, 1, True),
        (cycle([1, 1, 1, 0, 0]), False, 25, 0.6, True),
        (cycle([1, 1, 1, 0, 0]), True, 5, 0.6, False),
        (iter([1, 1, 1, 1, 0] + [0, 1] * 10), True, 25, 0.56, False),
        (cycle([1, 1, 1, 1, 0]), True, 25, 0.8, True),
        (repeat(None), True, 5, 0, False),
    ],
)
def test_a_split_verdict_takes_more_answers(labels, searched, asked, rate, holds):
    client = Scripted(labels)
    verdict = Referee(client).confirm("m", np.zeros((1, 1, 3)), Goal(0), searched=searched)
    assert (client.asked, verdict.rate, verdict.holds) == (asked, rate, holds)
