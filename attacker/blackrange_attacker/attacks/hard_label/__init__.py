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
    Attack(
        name="adba",
        family="hard-label",
        source="Wang et al., 2025",
        build=from_function(f"{__name__}.adba:adba"),
        feedback=HARD_LABEL,
        goals=("untargeted",),
        budget=Budget(queries=10_000),
        shrinks=True,
    ),
    Attack(
        name="signflip",
        family="hard-label",
        source="Chen et al., 2020",
        build=from_function(f"{__name__}.signflip:signflip"),
        feedback=HARD_LABEL,
        budget=Budget(queries=20_000),
        needs_start=True,
        shrinks=True,
    ),
    Attack(
        name="hopskipjump",
        family="hard-label",
        source="Chen, Jordan and Wainwright, 2020",
        build=from_function(f"{__name__}.hopskipjump:hopskipjump"),
        feedback=HARD_LABEL,
        norms=("linf", "l2"),
        budget=Budget(queries=20_000),
        needs_start=True,
        shrinks=True,
    ),
    Attack(
        name="cgba",
        family="hard-label",
        source="Reza et al., 2023",
        build=from_function(f"{__name__}.cgba:cgba"),
        feedback=HARD_LABEL,
        norms=("l2",),
        budget=Budget(queries=20_000),
        needs_start=True,
        shrinks=True,
    ),
)
