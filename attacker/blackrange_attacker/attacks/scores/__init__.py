"""Attacks that follow the victim's scores."""

from blackrange_attacker.attacks.definition import Attack, from_function
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, TOP_1

ATTACKS = (
    Attack(
        name="square",
        family="score",
        source="Andriushchenko et al., 2020",
        build=from_function(f"{__name__}.square:square"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        norms=("linf", "l2"),
        budget=Budget(queries=10_000),
    ),
    Attack(
        name="nes",
        family="score",
        source="Ilyas et al., 2018",
        build=from_function(f"{__name__}.nes:nes"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        norms=("linf", "l2"),
        budget=Budget(queries=10_000),
    ),
    Attack(
        name="spsa",
        family="score",
        source="Uesato et al., 2018",
        build=from_function(f"{__name__}.spsa:spsa"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        budget=Budget(queries=10_000),
    ),
    Attack(
        name="bandits",
        family="score",
        source="Ilyas, Engstrom and Madry, 2019",
        build=from_function(f"{__name__}.bandits:bandits"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        norms=("linf", "l2"),
        budget=Budget(queries=10_000),
    ),
    Attack(
        name="simba",
        family="score",
        source="Guo et al., 2019",
        build=from_function(f"{__name__}.simba:simba"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        norms=("l2",),
        budget=Budget(queries=10_000),
    ),
    Attack(
        name="signhunter",
        family="score",
        source="Al-Dujaili and O'Reilly, 2020",
        build=from_function(f"{__name__}.signhunter:signhunter"),
        feedback=FULL_VECTOR,
        untargeted_feedback=TOP_1,
        budget=Budget(queries=10_000),
    ),
    Attack(
        name="bayesopt",
        family="score",
        source="Shukla et al., 2021; Ru et al., 2020",
        build=from_function(f"{__name__}.bayesopt:bayesopt"),
        feedback=FULL_VECTOR,
        untargeted_feedback=HARD_LABEL,
        norms=("linf", "l2"),
        budget=Budget(queries=1_000),
    ),
)
