from itertools import product

import pytest

from blackrange_attacker.attacks.auto import Situation, choose
from blackrange_attacker.attacks.definition import Conditions
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.attacks.registry import find_attack
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, NONE, TOP_1, Level

LEVELS = (NONE, HARD_LABEL, TOP_1, Level("top-k", 5), FULL_VECTOR)


def test_every_situation_gets_an_attack_that_can_run_in_it():
    cases = product(LEVELS, ("untargeted", "targeted"), ("linf", "l2"), (0, 1))
    for level, goal, norm, surrogates in cases:
        choice = choose(Situation(level, goal, norm, surrogates, Budget()))
        attack = find_attack(choice.attack)
        assert attack.suits(goal, norm, level)
        assert attack.uses_surrogates == bool(surrogates)
        attack.build(choice.parameters, Conditions(goal, norm, level, integer=True))
        assert choice.reason


def test_a_budget_of_no_queries_means_transfer():
    choice = choose(Situation(FULL_VECTOR, "targeted", "linf", 2, Budget(queries=0)))
    assert find_attack(choice.attack).family == "transfer"


@pytest.mark.parametrize(("level", "expected"), [(NONE, "guide"), (TOP_1, "squeeze")])
def test_surrogates_with_other_classes_are_not_asked_for_the_target(level, expected):
    situation = Situation(level, "targeted", "linf", 1, Budget(), shares_classes=False)
    assert choose(situation).attack == expected
