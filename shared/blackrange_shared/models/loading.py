"""Turns a model's name into a `Classifier`."""

import os
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from blackrange_shared.errors import BlackrangeError, UsageError, suggest
from blackrange_shared.models.classifier import Classifier


def load_classifier(name: str) -> Classifier:
    """`name` is a timm name, `torchvision:NAME/WEIGHTS`, `hf:REPO`, `file:PATH.py:FUNCTION`
    or `trained:DIR`."""
    prefix, _, rest = name.partition(":")
    try:
        return _SOURCES[prefix](rest) if prefix in _SOURCES else _from_timm(name)
    except BlackrangeError:
        raise
    except Exception as error:  # each library has its own errors for a failed download
        offline = os.environ.get("HF_HUB_OFFLINE") and prefix not in ("file", "trained")
        hint = "\nHF_HUB_OFFLINE is set: download it first, with `fetch`." if offline else ""
        raise BlackrangeError(f"Cannot load the model {name!r}: {error}{hint}") from error


def _from_timm(name: str) -> Classifier:
    import timm
    from timm.data import infer_imagenet_subset

    published = timm.list_pretrained()
    registered = ":" not in name
    if registered and name not in published and not timm.is_model_pretrained(name):
        raise UsageError(f"timm has no pretrained model {name!r}.{suggest(name, published)}")
    network = timm.create_model(name, pretrained=True)
    config = network.pretrained_cfg
    names, wordnet_ids = config.get("label_names"), None
    if names is None and registered and (subset := infer_imagenet_subset(network)):
        names, wordnet_ids = _imagenet_classes(subset)
    return Classifier(
        network,
        input_size=tuple(config["input_size"][1:]),
        mean=config["mean"],
        std=config["std"],
        class_names=names,
        wordnet_ids=wordnet_ids,
        weights=".".join(filter(None, [config["architecture"], config.get("tag")])),
    )


def _from_torchvision(name: str) -> Classifier:
    from torchvision import models

    architecture, _, tag = name.partition("/")
    if architecture not in (known := models.list_models(models)):
        raise UsageError(f"torchvision has no {architecture!r}.{suggest(architecture, known)}")
    tags = models.get_model_weights(architecture).__members__
    if (weights := tags.get(tag or "DEFAULT")) is None:
        raise UsageError(f"torchvision's {architecture} has no {tag!r}.{suggest(tag, tags)}")
    preprocessing = weights.transforms()
    side = preprocessing.crop_size[0]
    return Classifier(
        models.get_model(architecture, weights=weights),
        input_size=(side, side),
        mean=preprocessing.mean,
        std=preprocessing.std,
        class_names=weights.meta["categories"],
        wordnet_ids=_wordnet_ids(weights.meta["categories"]),
        weights=f"torchvision:{architecture}/{weights.name}",
    )


class _LogitsOnly(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Any:
        return self.model(pixel_values=pixels).logits


def _from_hugging_face(repository: str) -> Classifier:
    import numpy as np
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    model, loaded = AutoModelForImageClassification.from_pretrained(
        repository, dtype="float32", output_loading_info=True
    )
    if loaded["missing_keys"]:
        raise UsageError(f"{repository} is not a trained classifier: its head would be random.")
    processor = AutoImageProcessor.from_pretrained(repository)

    # Processors describe their size and scaling in many ways. What they do to a black and a white
    # picture tells both.
    plain = [np.full((256, 256, 3), level, np.uint8) for level in (0, 255)]
    black, white = processor(images=plain, return_tensors="pt")["pixel_values"]
    std = 1 / (white - black)[:, 0, 0]
    names = [model.config.id2label[label] for label in range(model.config.num_labels)]
    return Classifier(
        _LogitsOnly(model),
        input_size=tuple(black.shape[1:]),
        mean=(-black[:, 0, 0] * std).tolist(),
        std=std.tolist(),
        class_names=names,
        wordnet_ids=_wordnet_ids(names),
        weights=f"hf:{Path(repository).name if Path(repository).is_dir() else repository}",
    )


def _from_file(reference: str) -> Classifier:
    path, _, function = reference.rpartition(":")
    if not Path(path).is_file():
        raise UsageError(f"file:{reference} must be file:PATH.py:FUNCTION, of a file that exists.")
    if function not in (defined := runpy.run_path(path)):
        raise UsageError(f"{path} does not define {function!r}.")
    if not isinstance(classifier := defined[function](), Classifier):
        raise UsageError(f"{function}() in {path} must return a Classifier.")
    return classifier


def _from_training(folder: str) -> Classifier:
    from blackrange_shared.training.trained import load_trained

    return load_trained(Path(folder))


def _imagenet_classes(subset: str) -> tuple[list[str], list[str]]:
    from timm.data import ImageNetInfo

    info = ImageNetInfo(subset)
    return info.label_descriptions(), info.label_names()


def _wordnet_ids(names: Sequence[str]) -> list[str] | None:
    """ImageNet's ids, if these are its classes in its order. Libraries spell a few differently."""
    standard, wordnet_ids = _imagenet_classes("imagenet-1k")
    if len(names) != len(standard):
        return None
    same = sum(a.split(",")[0] == b.split(",")[0] for a, b in zip(names, standard, strict=True))
    return wordnet_ids if same > 0.95 * len(standard) else None


_SOURCES: dict[str, Callable[[str], Classifier]] = {
    "torchvision": _from_torchvision,
    "hf": _from_hugging_face,
    "file": _from_file,
    "trained": _from_training,
}
