"""Attacks that follow the victim's scores."""

from blackrange_attacker.attacks.definition import Attack, from_function
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.feedback import FULL_VECTOR, TOP_1

ATTACKS = (
    Attack(
        name="square",
        family="score",
        source="Andriushchenko et al., 2020",
        build=from_function(f"{__name__}.square:square"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        budget=Budget(queries=10_000),
    ),
)
