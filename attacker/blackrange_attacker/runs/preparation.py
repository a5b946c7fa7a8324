"""Resolves a user's settings against the victim. Whatever is refused here has cost no query."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from blackrange_attacker.attacks.definition import Attack, Conditions, Method
from blackrange_attacker.attacks.registry import find_attack, require_suitable
from blackrange_attacker.runs.eps import in_grey_levels, parse_eps
from blackrange_attacker.runs.records import Experiment, ThreatModel
from blackrange_attacker.runs.selection import Selection
from blackrange_attacker.runs.settings import DataQuality, Settings
from blackrange_attacker.victim.access import Access
from blackrange_attacker.victim.client import Client
from blackrange_attacker.victim.connection import Connection
from blackrange_attacker.victim.referee import Referee
from blackrange_shared.errors import UsageError
from blackrange_shared.feedback import NONE
from blackrange_shared.wire import ModelDetails

if TYPE_CHECKING:
    from blackrange_attacker.surrogates.ensemble import Ensemble


@dataclass(frozen=True)
class Setup:
    experiment: Experiment
    attack: Attack
    method: Method
    # In grey levels.
    eps: float
    # None for a transfer run whose referee has a key of its own.
    attacker: Client | None
    referee: Referee
    victims: list[ModelDetails]
    selection: Selection
    ensemble: "Ensemble | None"


def prepare(settings: Settings, access: Access, connection: Connection) -> Setup:
    attack = find_attack(settings.attack)
    feedback = settings.feedback or attack.feedback
    require_suitable(attack, settings.goal, settings.norm, feedback)
    settings.require_coherent(attack)
    budget = settings.budget_for(attack)
    asked_eps = parse_eps(settings.eps, settings.norm)

    judge = access.referee(connection)
    attacker = None
    if feedback != NONE or judge is None:
        attacker = access.attacker(connection, feedback, settings.model)
        judge = judge or attacker.twin()
    integer = attacker is None or not attacker.usage.float32
    if not (integer or judge.usage.float32):
        raise UsageError("The attacker's key sends float32, which the referee's key may not.")
    eps = in_grey_levels(asked_eps, settings.norm, integer=integer)

    victims = [
        judge.details(name) for name in dict.fromkeys([settings.model, *settings.also_score])
    ]
    victim, *others = victims
    if feedback.k >= victim.classes:
        raise UsageError(
            f"{feedback} is no less than all {victim.classes} classes of {victim.name}. "
            "Use a smaller k, or full-vector."
        )
    for other in others:
        if other.classes != victim.classes or not _same_classes(victim, other):
            raise UsageError(f"{other.name} has other classes than {victim.name}.")

    selection = Selection(settings, attack, victim)
    conditions = Conditions(settings.goal, settings.norm, feedback, integer)
    method = attack.build(settings.parameters, conditions)
    ensemble = _load_surrogates(settings, victim, method) if attack.uses_surrogates else None
    experiment = Experiment(
        attack=attack.name,
        parameters=dict(method.parameters),
        threat_model=ThreatModel(
            feedback=feedback,
            data_quality=settings.data_quality or _data_quality(ensemble),
            data_quantity="insufficient",
            surrogates=list(settings.surrogates) if ensemble else [],
            targeted=settings.targeted,
            norm=settings.norm,
            eps=eps / 255,
            pixels="uint8" if integer else "float32",
            budget=budget,
        ),
        seed=settings.seed,
        victim=victim,
        also_scored_on=list(others),
        surrogates=ensemble.describe() if ensemble else [],
        targets=selection.targets,
        past_eps=settings.past_eps,
        checkpoints=settings.checkpoints,
        inputs=selection.digest(),
    )
    referee = Referee(judge)
    return Setup(experiment, attack, method, eps, attacker, referee, victims, selection, ensemble)


def _same_classes(one: ModelDetails, other: ModelDetails) -> bool:
    """As far as their names tell."""
    if one.wordnet_ids and other.wordnet_ids:
        return one.wordnet_ids == other.wordnet_ids
    return not (one.class_names and other.class_names) or one.class_names == other.class_names


def _load_surrogates(settings: Settings, victim: ModelDetails, method: Method) -> "Ensemble":
    from blackrange_attacker.surrogates.ensemble import load_ensemble

    ensemble = load_ensemble(
        settings.surrogates, victim, device=settings.device, precision=settings.precision
    )
    if method.prepare:
        method.prepare(ensemble)
    return ensemble


def _data_quality(ensemble: "Ensemble | None") -> DataQuality:
    if ensemble is None:
        return "none"
    if ensemble.shares_training_data:
        return "complete"
    raise UsageError(
        "Say with --data-quality how the surrogates' training data overlaps the victim's: "
        "none, partial or complete."
    )
