"""Surrogates from the labels of the attacker's own data. They ask the victim nothing."""

from typing import Any

import numpy as np

from blackrange_attacker.learning.lessons import FineTune, Train
from blackrange_attacker.learning.situation import Learnt
from blackrange_attacker.learning.study import Study
from blackrange_shared.training.examples import Images
from blackrange_shared.training.recipe import Blueprint
from blackrange_shared.training.targets import Targets
from blackrange_shared.training.trained import describe


def train(study: Study, settings: Train) -> Learnt:
    """A new network (Papernot et al., 2016). For a handful of images it is shallow, and sees them
    much distorted (after Sun et al., 2022, whose contrastive loss it does without)."""
    return study.finish([from_scratch(study, settings)], study.situation.pretrained)


def from_scratch(study: Study, settings: Train) -> str:
    network = {"architecture": settings.architecture, "width": settings.width, "grey": study.grey}
    recipe = study.recipe(settings, pgd_eps=settings.robustness * study.radius, pgd_steps=2)
    return study.train(*_task(study, **network), recipe)


def fine_tune(study: Study, settings: FineTune) -> Learnt:
    """Each pretrained surrogate is trained on, in all its layers. It gets a new last layer unless
    it has the victim's classes."""
    models = []
    shared = study.situation.covers_victims_classes(study.examples.class_names)
    for model in study.situation.models:
        kept = model.places if shared else None
        task = _task(study, architecture="fine-tuned", base=describe(model.name), kept_classes=kept)
        models.append(study.train(*task, study.recipe(settings), model.name))
    return study.finish(models)


def in_victims_classes(study: Study) -> tuple[Images, Targets]:
    """Those of the attacker's images whose folder names a class of the victim's."""
    examples = study.examples
    known = study.situation.victims_labels(examples.class_names)
    labels = np.array([*(-1 if label is None else label for label in known), -1])[examples.labels]
    return examples.images[labels >= 0], Targets.certain(labels[labels >= 0])


def _task(study: Study, **network: Any) -> tuple[Blueprint, Images, Targets]:
    """The victim's classes if the data has them all, and else the data's own."""
    examples = study.examples
    if study.situation.covers_victims_classes(examples.class_names):
        return study.blueprint(**network), *in_victims_classes(study)
    names = [f"own {name}" for name in examples.class_names]
    if len(names) == study.situation.victim.classes:
        names.append("unused")  # with a victim that names none, as many classes pass for the same
    return study.blueprint(names, **network), examples.images, Targets.certain(examples.labels)
