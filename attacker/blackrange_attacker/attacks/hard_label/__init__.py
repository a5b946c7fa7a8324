"""Attacks that need only the victim's label."""

from blackrange_attacker.attacks.definition import Attack, from_function
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.feedback import HARD_LABEL

ATTACKS = (
    Attack(
        name="rays",
        family="hard-label",
        source="Chen and Gu, 2020",
        build=from_function(f"{__name__}.rays:rays"),
        feedback=HARD_LABEL,
        goals=("untargeted",),
        budget=Budget(queries=10_000),
        shrinks=True,
    ),
)
