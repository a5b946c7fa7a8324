"""Makes a surrogate of other classes answer in the victim's."""

from blackrange_attacker.learning.lessons import LabelMap
from blackrange_attacker.learning.situation import Learnt
from blackrange_attacker.learning.study import Study
from blackrange_attacker.learning.supervised import from_scratch
from blackrange_shared.training.changes import as_images
from blackrange_shared.training.trained import describe


def learn(study: Study, settings: LabelMap) -> Learnt:
    """The victim labels some of the attacker's images, and a linear map is fitted from each
    surrogate's logits to its answers. The surrogates are the pretrained ones, or else one that is
    trained on the data's own classes. They stay frozen, so few queries are needed."""
    bases = study.situation.pretrained or (from_scratch(study, settings),)
    images, targets = study.label(0, lambda: as_images(study.varied(settings.queries)))
    recipe, models = study.recipe(settings, jitter=0, temperature=2), []
    for base in bases:
        blueprint = study.blueprint(architecture="label-map", base=describe(base))
        models.append(study.train(blueprint, images, targets, recipe, base))
    return study.finish(models)
