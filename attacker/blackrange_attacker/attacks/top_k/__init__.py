"""Targeted attacks that see only the best few scores."""

from blackrange_attacker.attacks.definition import Attack, from_function
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.feedback import FULL_VECTOR, TOP_1

ATTACKS = (
    Attack(
        name="nes-topk",
        family="top-k",
        source="Ilyas et al., 2018",
        build=from_function(f"{__name__}.nes_topk:nes_topk"),
        feedback=TOP_1,
        goals=("targeted",),
        budget=Budget(queries=100_000),
        needs_start=True,
        shrinks=True,
    ),
    Attack(
        name="square-topk",
        family="top-k",
        source="Suya et al., 2024",
        build=from_function(f"{__name__}.square_topk:square_topk"),
        feedback=TOP_1,
        goals=("targeted",),
        budget=Budget(queries=20_000),
        needs_start=True,
        shrinks=True,
    ),
    Attack(
        name="squeeze",
        family="top-k",
        source="blackrange",
        build=from_function(f"{__name__}.squeeze:squeeze"),
        feedback=TOP_1,
        goals=("targeted",),
        budget=Budget(queries=20_000),
        needs_start=True,
        startless_feedback=FULL_VECTOR,
        shrinks=True,
    ),
)
