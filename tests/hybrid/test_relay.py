import math

import numpy as np
import pytest

from blackrange_attacker.attacks.auto import query_attack
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.hybrid.relay.footing import score_of
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.errors import UsageError
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, TOP_1, FullVector, Level, TopK
from tests.hybrid.arena import IMAGES, WHOLE, attack, cost, method_of, nearest, surrogates
from tests.support.kit import linear_logits

QUICK = WHOLE | {"first_check": 4, "transfer_iterations": 10, "vet": False}
levels = pytest.mark.parametrize("level", [FULL_VECTOR, TOP_1, HARD_LABEL], ids=str)
goals = pytest.mark.parametrize("targeted", [False, True], ids=["untargeted", "targeted"])


@levels
@goals
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_queries_finish_what_transfer_began(level, targeted, norm):
    least = nearest(0, targeted, norm)
    options = {"targeted": targeted, "norm": norm, "ensemble": surrogates(0.4), "integer": False}
    budget = Budget(2500, iterations=60)
    trial, _ = attack("relay", level, 1.8 * least, budget, settings=QUICK, **options)
    assert trial.evidence.success
    assert trial.queries > 3, "a checkpoint alone solved it"
    assert least <= trial.evidence.distance <= 1.8 * least + 1e-3


@levels
def test_a_good_surrogate_needs_one_query(level):
    options = {"targeted": True, "settings": WHOLE | {"first_check": 8}}
    assert cost("relay", level, 16, 100, ensemble=surrogates(1.0), **options) == 1


@levels
@goals
def test_with_useless_surrogates_it_is_the_plain_attack(level, targeted):
    plain = query_attack(level, "targeted" if targeted else "untargeted", "linf")
    options = {"targeted": targeted, "ensemble": surrogates(-1.0)}
    trial, sent = attack("relay", level, 1, 30, **options)
    _, expected = attack(plain.attack, level, 1, 30, settings=plain.parameters, **options)
    assert np.array_equal(sent, expected)
    assert trial.iterations == 0


def test_a_useless_surrogate_is_left_out_of_the_team():
    options = {"targeted": True, "ensemble": surrogates(-1.0, 1.0)}
    assert cost("relay", FULL_VECTOR, 16, 3, settings=QUICK | {"vet": True}, **options) == 1
    assert cost("relay", FULL_VECTOR, 16, 3, settings=QUICK, **options) > 1


def test_exact_gradients_rescue_a_surrogate_that_views_mislead():
    eps, settings = 1.3 * nearest(0, True, "linf"), {"transfer_iterations": 8}
    options = {"targeted": True, "ensemble": surrogates(1.0), "integer": False}
    relayed = cost("relay", FULL_VECTOR, eps, 400, settings=settings, **options)
    assert 1 < relayed < cost("squeeze", FULL_VECTOR, eps, 400, **options) / 3


def test_a_single_query_is_kept_for_the_last_checkpoint():
    trial, _ = attack("relay", HARD_LABEL, 1, 1, targeted=True, settings=QUICK)
    assert trial.iterations == 10


@levels
def test_after_the_last_iteration_it_still_spends_its_queries(level):
    budget = Budget(80, iterations=5)
    trial, sent = attack("relay", level, 1, budget, targeted=True, settings=QUICK)
    assert (trial.iterations, trial.queries) == (5, 80)
    assert np.array_equal(sent, attack("relay", level, 1, budget, targeted=True, settings=QUICK)[1])


def test_with_the_full_vector_no_query_leaves_the_ball():
    _, sent = attack("relay", FULL_VECTOR, 2, 150, targeted=True, settings=QUICK)
    assert abs(sent.astype(int) - IMAGES[0]).max() == 2


@goals
@pytest.mark.parametrize("level", [FULL_VECTOR, Level("top-k", 3)], ids=str)
def test_saturated_scores_do_not_stop_it(level, targeted):
    options = {"targeted": targeted, "logits": lambda images: 1e5 * linear_logits(images)}
    trial, _ = attack("relay", level, 0.1, 60, settings=QUICK, integer=False, **options)
    assert trial.queries == 60


def test_the_score_is_a_margin_over_what_is_shown():
    goal, probabilities = Goal(0, 2), np.array([0.6, 0.0, 0.3])
    assert score_of(goal, FullVector(probabilities)) == pytest.approx(math.log(0.5))
    assert score_of(goal, TopK(np.array([2]), np.array([0.8]))) == pytest.approx(math.log(4))
    assert score_of(goal, TopK(np.array([0, -1]), np.array([0.8, 0]))) == -math.inf
    assert score_of(Goal(0, 1), FullVector(probabilities)) == -math.inf


def test_parameters_are_recorded_or_refused():
    recorded = method_of("relay", TOP_1, True, settings={"crop.least": 0.5, "grid": 4}).parameters
    assert recorded["grid"] == 4
    assert "least=0.5" in recorded["views"]
    with pytest.raises(UsageError, match="step"):
        method_of("relay", TOP_1, True, settings={"step": "eps/4"})
