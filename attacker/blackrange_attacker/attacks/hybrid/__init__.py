"""Attacks that use both surrogates and queries."""

from blackrange_attacker.attacks.definition import Attack, Conditions, Method, Overrides
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.feedback import FULL_VECTOR, TOP_1


def _hybrid_square(overrides: Overrides, conditions: Conditions) -> Method:
    from blackrange_attacker.attacks.hybrid.hybrid_square import build

    return build(overrides, conditions)


ATTACKS = (
    Attack(
        name="hybrid-square",
        family="hybrid",
        source="Suya et al., 2024",
        build=_hybrid_square,
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        budget=Budget(queries=10_000),
    ),
)
