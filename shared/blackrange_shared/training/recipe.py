"""What is trained, and how. Both are recorded beside the weights."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from blackrange_shared.strict import StrictModel

Architecture = Literal["convnet", "strided", "shallow"]
Width = Annotated[int, Field(ge=1, le=256)]
Rate = Annotated[float, Field(gt=0, le=1)]
Strength = Annotated[float, Field(ge=0, le=4)]

# What is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


class Blueprint(StrictModel):
    """All that is needed to build a network again, but for its weights."""

    architecture: Architecture | Literal["fine-tuned", "label-map"]
    input_size: tuple[PositiveInt, PositiveInt]
    classes: Annotated[int, Field(ge=2)]
    class_names: tuple[str, ...] | None = None
    wordnet_ids: tuple[str, ...] | None = None
    width: Width = 16
    grey: bool = False
    # What is fine-tuned or mapped: a model's name, or a network that was trained here.
    base: "str | Blueprint | None" = None
    # For each class, the base's own, where a fine-tuned network starts from those.
    kept_classes: tuple[NonNegativeInt, ...] | None = None


class Recipe(StrictModel):
    steps: PositiveInt
    batch: PositiveInt = 64
    rate: Rate = 0.005
    # How far images are turned, scaled and shifted at random. 1 is up to 10°, 10% and 7%.
    jitter: Strength = 0
    # Softens the probabilities that are learnt, so that the small ones count.
    temperature: Annotated[float, Field(ge=1)] = 1
    # For adversarial training: an L∞ radius, for pixels in 0 to 1.
    pgd_eps: Annotated[float, Field(ge=0, lt=1)] = 0
    pgd_steps: PositiveInt = 5
    seed: NonNegativeInt = 0


class Card(StrictModel):
    """`model.json`, beside `weights.safetensors`."""

    # None for a network that is no classifier.
    blueprint: Blueprint | None = None
    recipe: Recipe
    # A hash of everything that decided the weights.
    inputs: str
    seconds: float
    # A victim's training folder, as a hash. A scenario's manifests name the same one.
    data: str | None = None


def weights_name(data: str | None) -> str:
    """What the server publishes about a model that was trained here."""
    return f"trained:{data or 'surrogate'}"
