"""Checks a lesson against its situation. Whatever is refused here has cost no query."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from blackrange_attacker.attacks.definition import Attack, Conditions
from blackrange_attacker.data.auxiliary import Auxiliary
from blackrange_attacker.data.cells import DataQuality, DataQuantity
from blackrange_attacker.learning.lessons import LESSONS, Extract, LabelMap, Training
from blackrange_attacker.learning.situation import Ask, Learnt, Situation
from blackrange_shared.errors import UsageError, explain, suggest
from blackrange_shared.feedback import NONE, Level
from blackrange_shared.training.examples import require_classes, require_room
from blackrange_shared.training.recipe import Progress
from blackrange_shared.wire import ModelDetails

__all__ = ["Learnt", "Lesson", "plan_lesson", "usual_lesson"]


@dataclass(frozen=True)
class Lesson:
    name: str
    settings: Training
    situation: Situation

    @property
    def parameters(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json")

    def learn(self, ask: Ask | None, folder: Path, progress: Progress) -> Learnt:
        """Answers and results are kept in `folder`, so a second call pays for nothing again."""
        from blackrange_attacker.learning.study import Study

        folder.mkdir(parents=True, exist_ok=True)
        function = pkgutil.resolve_name(f"{__package__}.{LESSONS[self.name].function}")
        learnt: Learnt = function(Study(self.situation, ask, folder, progress), self.settings)
        return learnt


def plan_lesson(
    name: str,
    overrides: Mapping[str, Any],
    *,
    data: Auxiliary | None,
    pretrained: tuple[str, ...],
    victim: ModelDetails,
    conditions: Conditions,
    eps: float,
    attack: Attack,
    seed: int,
) -> Lesson:
    """`overrides` are named without `learn.`, and `eps` is in grey levels."""
    if name not in LESSONS:
        raise UsageError(f"There is no way to learn named {name!r}.{suggest(name, LESSONS)}")
    try:
        settings = LESSONS[name].parameters(**overrides)
    except ValidationError as error:
        raise UsageError(f"Bad parameter of --learn {name}: {explain(error)}") from None
    situation = Situation(data, pretrained, victim, conditions, eps, seed)
    _require_means(name, situation)
    if isinstance(settings, Extract | LabelMap):
        require_room(settings.queries, victim.input_size)
    if isinstance(settings, Extract) and settings.queries < settings.rounds:
        raise UsageError("learn.queries must be at least learn.rounds.")
    if not attack.uses_surrogates:
        raise UsageError(
            f"{attack.name} uses no surrogate, so it has no use for --learn. "
            "Choose a transfer or a hybrid attack."
        )
    if (name == "generator") != (attack.name == "generator"):
        raise UsageError("The attack `generator` and --learn generator go together.")
    _require_labels(name, situation)
    return Lesson(name, settings, situation)


def usual_lesson(quality: DataQuality, quantity: DataQuantity, feedback: Level) -> str:
    """The lesson that is made for a cell."""
    if feedback == NONE:
        return "train" if quantity == "sufficient" else "shallow"
    return "extract" if quantity == "sufficient" else "invert"


def _require_means(name: str, situation: Situation) -> None:
    kind = LESSONS[name]
    if kind.data != "unused" and situation.data is None:
        raise UsageError(f"--learn {name} needs --data. With none, there is --learn synthesise.")
    if kind.queries and situation.conditions.feedback == NONE:
        raise UsageError(f"--learn {name} asks the victim, so it needs --feedback other than none.")
    if kind.pretrained == "needed" and not situation.pretrained:
        raise UsageError(f"--learn {name} needs a --surrogate to start from.")


def _require_labels(name: str, situation: Situation) -> None:
    kind, data = LESSONS[name], situation.data
    trains_first = name in ("generator", "label-map") and not situation.pretrained
    if data is None or not (kind.data == "labelled" or trains_first):
        return
    names = require_classes(data.folder, data.files)
    if situation.covers_victims_classes(names):
        return
    if data.quality == "complete":
        known = len(set(situation.victims_labels(names)) - {None})
        raise UsageError(
            f"The overlap is complete, but the folders in {data.folder} name {known} of the "
            f"victim's {situation.victim.classes} classes. Name them as the victim does or by "
            "index, or declare a partial overlap."
        )
    if name == "generator" and situation.conditions.goal == "targeted":
        raise UsageError(
            "A targeted generator needs data of all the victim's classes. "
            "With other classes, use the attack `guide` and --learn train."
        )
