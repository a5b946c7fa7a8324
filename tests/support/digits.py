"""A small scenario on scikit-learn's digits."""

import numpy as np
from PIL import Image

from blackrange_attacker.data.scenario import ScenarioSpec
from blackrange_shared.wire import ModelDetails

SPEC = ScenarioSpec(
    source="digits",
    other="letters",
    victim=700,
    test=40,
    sufficient=200,
    sets={
        "none": {"overlap": "none", "size": 210},
        "partial": {"overlap": "partial", "size": 200},
        "narrow": {"overlap": "partial", "size": 40, "classes": 0.3, "samples": 0.25},
        "handful": {"overlap": "complete", "size": 20},
        "complete": {"overlap": "complete", "size": 300},
        "fresh": {"overlap": "complete", "size": 100, "samples": 0},
    },
)


def contents(folder):
    """Each image's pixels and class, read without the project's code."""
    found = [(Image.open(path).tobytes(), path.parent.name) for path in folder.glob("*/*.png")]
    assert len(dict(found)) == len(found), "an image stands twice"
    return dict(found)


def arrays(folder):
    paths = sorted(folder.glob("*/*.png"))
    images = np.stack([np.asarray(Image.open(path)) for path in paths])
    return images, np.array([int(path.parent.name) for path in paths])


def details_of(classifier):
    return ModelDetails(
        name="victim",
        input_size=classifier.input_size,
        classes=classifier.classes,
        weights=classifier.weights,
        fingerprint=classifier.fingerprint(),
        class_names=classifier.class_names,
    )
