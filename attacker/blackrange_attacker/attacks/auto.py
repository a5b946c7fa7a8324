"""`auto`: the attack that did best in the benchmarks, for what the attacker has."""

from dataclasses import dataclass, field
from typing import Any

from blackrange_attacker.attacks.ball import Norm
from blackrange_attacker.attacks.definition import GoalKind
from blackrange_attacker.attacks.protocol import Budget
from blackrange_shared.errors import UsageError
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, NONE, Level


@dataclass(frozen=True)
class Situation:
    feedback: Level
    goal: GoalKind
    norm: Norm
    surrogates: int
    # As the user gave it, so any field may be None.
    budget: Budget


@dataclass(frozen=True)
class Choice:
    attack: str
    parameters: dict[str, Any] = field(default_factory=dict)
    reason: str = ""


def choose(situation: Situation) -> Choice:
    if situation.feedback == NONE or situation.budget.queries == 0:
        if not situation.surrogates:
            raise UsageError(
                "With no queries, an attack needs a --surrogate, such as resnet18.a1_in1k. "
                "Give one, or allow some --feedback and --queries."
            )
        return Choice("glimpse", {}, "with no queries, it transfers most in a given time")
    if situation.surrogates:
        return Choice("relay", {}, "with surrogates and queries, it needs the fewest queries")
    return query_attack(situation.feedback, situation.goal, situation.norm)


def query_attack(feedback: Level, goal: GoalKind, norm: Norm) -> Choice:
    """The best attack that needs no surrogate."""
    targeted = goal == "targeted"
    if targeted and norm == "linf" and feedback != HARD_LABEL:
        return Choice("squeeze", {}, "with scores and a target, it needs the fewest queries")
    if feedback == FULL_VECTOR or (feedback != HARD_LABEL and not targeted):
        return Choice("square", {}, "with scores and no surrogate, it needs the fewest queries")
    if norm == "l2":
        return Choice("cgba", {}, "under L2 with labels alone, it needs the fewest queries")
    if targeted:
        tuned = {"tile": 4, "flip_share": 0.0003}
        return Choice("signflip", tuned, "with labels and a target, it needs the fewest queries")
    return Choice("adba", {}, "with labels alone, it needs the fewest queries")
