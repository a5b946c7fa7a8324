"""Budgets, clocks and the rule for success, with no network."""

import math
from itertools import count, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.protocol import Budget, Iterate, LocalRequest
from blackrange_attacker.engine import engine as engine_module
from blackrange_attacker.engine import trial as trial_module
from blackrange_attacker.engine.checkpoints import Checkpoints
from blackrange_attacker.engine.engine import Engine
from blackrange_attacker.engine.trial import Trial
from blackrange_attacker.victim.referee import Verdict
from tests.support.kit import FunctionOracle, drive, task_for

GREY = np.full((4, 4, 3), 100, np.uint8)
GOAL = Goal(0)


def threshold(level):
    """Class 1 once the first pixel reaches `level`."""

    def logits(images):
        first = images[:, 0, 0, 0].astype(float) * (1 if images.dtype == np.uint8 else 255)
        return np.stack([np.zeros_like(first), first - level + 0.01], axis=1)

    return FunctionOracle(logits)


def sending(*requests):
    def search(task, rng):
        for request in requests:  # noqa: UP028, since `yield from` a tuple takes no answers
            yield request

    return search


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a test says so."""

    class Clock:
        now = 0.0

    for module in (trial_module, engine_module):
        monkeypatch.setattr(module, "perf_counter", lambda: Clock.now)
    return Clock


@given(
    st.integers(1, 40), st.lists(st.integers(0, 12), min_size=1), st.integers(1, 9), st.booleans()
)
def test_a_budget_of_n_queries_sends_exactly_n(budget, sizes, batch, overlap):
    def search():
        while True:
            yield GREY
            for size in sizes:
                assert len((yield repeat(GREY, size))) == size

    oracle = threshold(255)
    trials = [Trial(str(i), task_for(GREY, GOAL, Budget(budget)), search) for i in range(5)]
    engine = Engine(oracle, images_in_flight=3, batch=batch, overlap=overlap)
    ended = list(engine.run(iter(trials)))
    assert [(trial.queries, trial.crashed) for trial in ended] == [(budget, False)] * 5
    assert sum(oracle.batches) == 5 * budget
    assert max(oracle.batches) <= batch


def test_answers_come_back_in_order_from_one_reused_buffer():
    def search(task, rng):
        buffer = GREY.copy()

        def probes():
            for level in range(90, 99):
                buffer[:] = level
                yield buffer

        gains.extend(GOAL.gain(answer) for answer in (yield probes()))

    gains = []
    drive(search, task_for(GREY, GOAL, Budget(99)), threshold(110), batch=4)
    np.testing.assert_allclose(gains, np.arange(90, 99) - 109.99)


def test_only_a_sent_picture_within_eps_is_a_success():
    task = task_for(GREY, GOAL, Budget(99), eps=8)
    trial = drive(
        sending(GREY + 30, GREY + 9, GREY + 2, GREY + 7.6, GREY + 6), task, threshold(105)
    )
    assert trial.queries == 4
    assert [(queries, distance) for queries, _, distance in trial.evidence.curve] == [
        (1, 30),
        (2, 9),
        (4, 8),
    ]
    assert (trial.evidence.picture == 108).all()
    assert drive(sending(GREY + 8.6), task, threshold(105)).evidence.success is None


def test_rounding_happens_before_the_victim_answers_unless_the_key_takes_floats():
    search, oracle = sending(GREY + np.float32(4.4)), threshold(104.2)
    assert drive(search, task_for(GREY, GOAL, Budget(9)), oracle).evidence.success is None
    exact = drive(search, task_for(GREY, GOAL, Budget(9), integer=False), oracle)
    assert exact.evidence.distance == pytest.approx(4.4, abs=1e-4)


@pytest.mark.parametrize("batch", [1, 3, 32])
def test_images_yielded_together_are_all_paid_for(batch):
    search = sending([GREY, GREY + 8, GREY, GREY, GREY])
    trial = drive(search, task_for(GREY, GOAL, Budget(99)), threshold(105), batch=batch)
    assert trial.queries == trial.evidence.success[0] == 5


def test_past_eps_keeps_the_first_success_and_the_nearest_picture():
    task = task_for(GREY, GOAL, Budget(99), past_eps=True)
    trial = drive(sending(GREY + 8, GREY + 5, GREY + 7), task, threshold(105))
    assert (trial.queries, trial.evidence.success[0], trial.evidence.distance) == (3, 1, 5)


@pytest.mark.parametrize("bad", [GREY[:2], GREY * math.nan, 5, [GREY, "text"]])
def test_a_faulty_attack_ends_its_own_image_only(bad):
    task, oracle = task_for(GREY, GOAL, Budget(9)), threshold(105)
    searches = {"bad": sending(GREY, bad), "good": sending(GREY, GREY, GREY + 5)}
    trials = (
        Trial(name, task, lambda s=search: s(task, None)) for name, search in searches.items()
    )
    engine = Engine(oracle, images_in_flight=2, batch=8, overlap=True)
    ended = {trial.name: trial for trial in engine.run(trials)}
    assert ended["bad"].crashed
    assert ended["good"].evidence.success
    assert sum(trial.queries for trial in ended.values()) == sum(oracle.batches)


def test_local_seconds_leave_out_the_victim_and_no_late_query_is_sent(clock):
    def search(task, rng):
        while True:
            clock.now += 1
            yield GREY

    def slow_victim(images):
        clock.now += 100
        return np.array([[1.0, 0.0]])

    trial = drive(search, task_for(GREY, GOAL, Budget(seconds=3.5)), FunctionOracle(slow_victim))
    assert (trial.queries, trial.seconds, trial.reason) == (3, 4, "the time budget is spent")
    assert trial.evidence.scores_never_changed


class Work(LocalRequest):
    batch_key = "same"


def iterating(task, rng):
    for step in count(1):
        yield Work()
        yield Iterate(lambda step=step: GREY + np.float32(step))


class Surrogates:
    images_in_flight = 4

    def __init__(self, clock):
        self.clock = clock

    def serve(self, requests):
        self.clock.now += 1.2
        return [None] * len(requests)


def test_a_batch_shares_its_time_and_checkpoints_hold_what_was_ready(clock):
    task = task_for(GREY, GOAL, Budget(seconds=1.6))
    trials = (
        Trial(
            str(i), task, lambda: iterating(task, None), Checkpoints(task.ball, task.budget, None)
        )
        for i in range(4)
    )
    engine = Engine(None, Surrogates(clock), images_in_flight=4, batch=4, overlap=False)
    trial, *_ = engine.run(trials)
    levels = {
        mark: each and int(each.picture.max()) for mark, each in trial.checkpoints.at_marks.items()
    }
    assert levels == {
        0.125: None,
        0.177: None,
        0.25: None,
        0.354: 101,
        0.5: 101,
        0.707: 102,
        1: 103,
        1.414: 104,
        1.6: 105,
    }
    assert (trial.iterations, trial.queries) == (5, 0)


def test_a_transfer_candidate_is_brought_into_the_ball(clock):
    task = task_for(GREY, GOAL, Budget(iterations=12), eps=8)
    checkpoints = Checkpoints(task.ball, task.budget, 3)
    trial = drive(iterating, task, None, surrogates=Surrogates(clock), checkpoints=checkpoints)
    assert [(mark, each.iterations) for mark, each in checkpoints.at_marks.items()] == [
        (7, 7),
        (10, 10),
        (12, 12),
    ]
    assert (trial.submitted.picture == 108).all()


def test_a_tight_quota_finishes_images_before_starting_more():
    def search():
        while True:
            yield GREY

    oracle = threshold(255)
    oracle.quota = 25
    trials = (Trial(str(i), task_for(GREY, GOAL, Budget(10)), search) for i in range(9))
    ended = Engine(oracle, images_in_flight=8, batch=8, overlap=False).run(trials)
    assert [next(ended).queries, next(ended).queries] == [10, 10]
    assert sum(oracle.batches) == 20


@pytest.mark.parametrize(("past_eps", "queries"), [(False, 2), (True, 3)])
def test_a_lucky_answer_neither_ends_the_attack_nor_stands_as_its_result(past_eps, queries):
    def confirm(picture):
        return Verdict(rate=1.0 if picture.max() == 107 else 0.2, usual_label=1)

    task = task_for(GREY, GOAL, Budget(99), past_eps=past_eps)
    search = sending(GREY + 5, GREY + 7, GREY + 6)
    trial = Trial("image", task, lambda: search(task, None), confirm=confirm)
    list(Engine(threshold(105), images_in_flight=1, batch=1, overlap=False).run(iter([trial])))
    evidence = trial.evidence
    evidence.close()
    assert (trial.queries, evidence.distance, evidence.verdict.rate) == (queries, 7, 1)
    assert [(queries, distance) for queries, _, distance in evidence.curve] == [(2, 7)]
