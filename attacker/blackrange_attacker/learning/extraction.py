"""Copies the victim from its answers, in rounds: ask, train, and let the copy choose what to ask
next. The three lessons differ in where the pictures come from."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor

from blackrange_attacker.learning import queries
from blackrange_attacker.learning.lessons import Extract, Synthesise
from blackrange_attacker.learning.situation import Learnt
from blackrange_attacker.learning.study import Study
from blackrange_attacker.learning.supervised import in_victims_classes
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.models.loading import load_classifier
from blackrange_shared.training.changes import as_images
from blackrange_shared.training.examples import Images
from blackrange_shared.training.targets import Targets
from blackrange_shared.training.trained import describe

# From the copy so far, if there is one, and a count.
Source = Callable[[Classifier | None, int], Tensor]

_PIXELS_IN_A_PASS = 256 * 28 * 28


def extract(study: Study, settings: Extract) -> Learnt:
    """The victim labels the attacker's images (Orekondy et al., 2019), and then versions of them
    that attack the copy (Papernot et al., 2017; towards random classes, as in Juuti et al., 2019).
    """
    return _copy(study, settings, study.grey, lambda _, count: study.varied(count))


def invert(study: Study, settings: Extract) -> Learnt:
    """Extraction and inversion in turns, as Suya et al., 2024 propose in section VI-C: the copy is
    inverted to enlarge the set with every class, and the victim's labels then improve the copy."""

    def enlarged(copy: Classifier | None, count: int) -> Tensor:
        pictures = study.varied(count)
        return queries.inverted(copy, pictures, study.grey) if copy else pictures

    return _copy(study, settings, study.grey, enlarged)


def synthesise(study: Study, settings: Synthesise) -> Learnt:
    """Extraction with no data. Truong et al., 2021 train a generator on estimated gradients, with
    millions of queries. Here random shapes are inverted through the copy, which costs none."""

    def generated(copy: Classifier | None, count: int) -> Tensor:
        pictures = queries.shapes(count, study.situation.victim.input_size, settings.grey)
        return queries.inverted(copy, pictures, settings.grey) if copy else pictures

    return _copy(study, settings, settings.grey, generated, own_labels=False)


def _copy(
    study: Study, settings: Extract, grey: bool, source: Source, *, own_labels: bool = True
) -> Learnt:
    """It starts from the first pretrained surrogate, if any. The others stand beside it."""
    copy, *beside = study.situation.pretrained or (None,)
    if copy:
        kept = study.situation.models[0].places
        blueprint = study.blueprint(
            architecture="fine-tuned", base=describe(copy), kept_classes=kept
        )
    else:
        network = settings.model_dump(include={"architecture", "width"})
        blueprint = study.blueprint(grey=grey, **network)
    informed = False
    # A copy that has learnt some classes alone would steer the queries away from the others.
    if own_labels and study.situation.covers_victims_classes(study.examples.class_names):
        recipe = study.recipe(settings, jitter=1, temperature=1)
        copy, informed = study.train(blueprint, *in_victims_classes(study), recipe, copy), True

    asked: list[Images] = []
    answers: list[Targets] = []
    for stage in range(settings.rounds):
        count = (settings.queries + stage) // settings.rounds
        guide = copy if informed or stage else None
        images, targets = study.label(stage, partial(_propose, study, source, guide, count))
        asked.append(images)
        answers.append(targets)
        recipe = study.recipe(settings, seed=study.situation.seed + stage)
        copy = study.train(blueprint, np.concatenate(asked), Targets.joined(answers), recipe, copy)
    assert copy is not None
    return study.finish([copy], [name for name in beside if name])


def _propose(study: Study, source: Source, name: str | None, count: int) -> Images:
    copy = load_classifier(name) if name else None
    height, width = copy.input_size if copy else study.situation.victim.input_size
    at_once, parts = max(_PIXELS_IN_A_PASS // (height * width), 1), []
    for first in range(0, count, at_once):
        pictures = source(copy, min(at_once, count - first))
        parts.append(
            as_images(queries.attacked(copy, pictures, study.radius) if copy else pictures)
        )
        study.progress("Making queries", first + len(pictures), count)
    return np.concatenate(parts)
