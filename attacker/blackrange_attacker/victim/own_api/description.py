"""The TOML file that describes an API."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import jmespath
import xxhash
from jmespath.exceptions import JMESPathError
from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from blackrange_shared.class_names import read_class_names
from blackrange_shared.errors import UsageError, explain, suggest
from blackrange_shared.feedback import HARD_LABEL, NONE, Level
from blackrange_shared.strict import StrictModel
from blackrange_shared.toml_files import read_toml
from blackrange_shared.wire import ModelDetails

IMAGENET = "imagenet-1k"

# What a preset fills in. The file's own values come first.
PRESETS: dict[str, dict[str, dict[str, str]]] = {
    "kserve-v2": {
        "request": {"encoding": "kserve-v2", "field": "input"},
        "answer": {"scores": "outputs[0].data"},
    },
    "label-score": {
        "request": {"encoding": "png"},
        "answer": {"labels": "[].label", "scores": "[].score"},
    },
}


def _is_jmespath(text: str) -> str:
    try:
        jmespath.compile(text)
    except JMESPathError:
        raise ValueError(f"{text!r} is not a JMESPath expression") from None
    return text


_Expression = Annotated[str, AfterValidator(_is_jmespath)]
_Side = Annotated[int, Field(ge=1, le=4096)]


class RequestForm(StrictModel):
    encoding: Literal["png", "multipart", "json", "kserve-v2"]
    # The form's field, or the input tensor's name.
    field: str = "file"
    body: dict[str, JsonValue] | list[JsonValue] | None = None
    # These four are for tensors. Floats are (pixels in 0 to 1 − mean) / std.
    datatype: Literal["FP32", "UINT8", "BYTES"] = "FP32"
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1, 1, 1)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.encoding == "json") != (self.body is not None):
            raise ValueError('body and encoding = "json" go together')
        sends_floats = self.datatype == "FP32" and (
            self.encoding == "kserve-v2" or "{pixels}" in str(self.body)
        )
        if self.model_fields_set & {"mean", "std"} and not sends_floats:
            raise ValueError("mean and std apply only to an FP32 tensor")
        return self


class AnswerForm(StrictModel):
    each: _Expression | None = None
    labels: _Expression | None = None
    scores: _Expression | None = None
    scale: Literal["probabilities", "percent", "logits"] = "probabilities"
    label_base: Literal[0, 1] = 0

    @model_validator(mode="after")
    def _finds_something(self) -> Self:
        if not (self.labels or self.scores):
            raise ValueError("say where the labels or the scores are")
        return self


class Api(StrictModel):
    model_config = StrictModel.model_config | {"hide_input_in_errors": True}

    preset: str | None = None
    name: str
    url: str = Field(repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    feedback: Level
    input_size: tuple[_Side, _Side]
    # A count, the names, a file of them, or IMAGENET.
    classes: Annotated[int, Field(strict=True)] | list[str] | str
    request: RequestForm
    answer: AnswerForm

    max_queries: PositiveInt
    spent_file: Path
    rate: PositiveFloat | None = None
    price: NonNegativeFloat | None = None
    batch: Annotated[int, Field(ge=1, le=256)] = 1
    concurrency: Annotated[int, Field(ge=1, le=64)] = 1
    timeout: PositiveFloat = 60

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_preset(cls, data: dict[str, Any]) -> dict[str, Any]:
        if (preset := data.get("preset")) is None:
            return data
        if str(preset) not in PRESETS:
            raise ValueError(f"there is no preset {preset!r}.{suggest(str(preset), PRESETS)}")
        return data | {
            table: defaults | own if isinstance(own := data.get(table, {}), dict) else own
            for table, defaults in PRESETS[preset].items()
        }

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.feedback == NONE:
            raise ValueError("feedback: an API gives at least hard-label")
        if self.feedback != HARD_LABEL and not self.answer.scores:
            raise ValueError(f"answer.scores is needed for {self.feedback} feedback")
        if self.batch > 1 and self.request.encoding == "png":
            raise ValueError("batch must be 1, since a PNG body holds one image")
        return self


def read_api(path: Path) -> Api:
    document = read_toml(path)
    # Resolved, so that every name of one file has one count.
    spent_file = path.resolve().with_suffix(".spent")
    try:
        api = Api.model_validate({"name": path.stem, "spent_file": spent_file} | document)
    except ValidationError as error:
        hint = "" if "max_queries" in document else ". max_queries caps the images ever sent."
        raise UsageError(f"{path}: {explain(error)}{hint}") from None
    classes = api.classes
    if isinstance(classes, str) and classes != IMAGENET:
        classes = read_class_names(path.parent / classes)
    count = len(classes) if isinstance(classes, list) else classes
    if isinstance(count, int) and not 2 <= count <= 1_000_000:
        raise UsageError(f"{path}: classes: there must be from 2 to 1,000,000, not {count}")
    return api.model_copy(update={"classes": classes, "spent_file": path.parent / api.spent_file})


def details_of(api: Api) -> ModelDetails:
    """The weights are out of sight, so the fingerprint is that of the description."""
    names, wordnet_ids = api.classes if isinstance(api.classes, list) else None, None
    if api.classes == IMAGENET:
        from timm.data import ImageNetInfo

        imagenet = ImageNetInfo(IMAGENET)
        names, wordnet_ids = imagenet.label_descriptions(), imagenet.label_names()
    described = api.model_dump_json(include={"input_size", "classes", "request", "answer"})
    return ModelDetails(
        name=api.name,
        input_size=api.input_size,
        classes=api.classes if isinstance(api.classes, int) else len(names or ()),
        weights="unknown (an API)",
        fingerprint=xxhash.xxh3_64_hexdigest((api.url.partition("?")[0] + described).encode()),
        class_names=names,
        wordnet_ids=wordnet_ids,
    )
