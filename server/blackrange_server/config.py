"""The victim's settings: a TOML file, with the command line laid over it."""

import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, ValidationError, model_validator

from blackrange_shared.errors import UsageError, explain, suggest
from blackrange_shared.feedback import HARD_LABEL, NONE
from blackrange_shared.keys_file import REFEREE
from blackrange_shared.strict import StrictModel
from blackrange_shared.wire import Limits, Policy

DEFAULT_MODEL = "mobilenetv3_small_100.lamb_in1k"
DEFAULT_KEYS = {
    "hard-label": "hard-label",
    "top-1": "top-1",
    "top-5": "top-5",
    "full-vector": "full-vector",
    REFEREE: "hard-label",
}

Device = Literal["auto", "cpu", "cuda"]
Port = Annotated[int, Field(ge=0, le=65535)]


def _plain_name(name: str) -> str:
    # These names become Redis keys, URL paths and metric labels.
    if not re.fullmatch(r"\w[\w.:-]*(/\w[\w.:-]*)*", name, re.ASCII):
        raise ValueError("a name holds only letters, digits and _ . : - /")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]


class KeyConfig(StrictModel, Policy):
    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.feedback == NONE:
            raise ValueError("a key needs at least hard-label feedback")
        if self.burst is not None and self.rate is None:
            raise ValueError("burst needs a rate")
        return self


class ModelConfig(StrictModel):
    source: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _notice_unquoted_dots(cls, data: Any) -> Any:
        if isinstance(data, dict) and any(isinstance(value, dict) for value in data.values()):
            raise ValueError('quote a name that holds a dot, as in [models."resnet18.a1_in1k"]')
        return data


class Config(StrictModel):
    host: str = "127.0.0.1"
    port: Port = 8000
    metrics_host: str = "127.0.0.1"
    metrics_port: Port = 9464
    redis: str | None = Field(default=None, repr=False)
    device: Device = "auto"
    keys_file: Path = Path("keys.json")
    queue: PositiveInt = 1024
    limits: Limits = Limits()
    models: dict[Name, ModelConfig] = {DEFAULT_MODEL: ModelConfig()}
    keys: dict[Name, KeyConfig] = {}

    @model_validator(mode="before")
    @classmethod
    def _add_default_keys(cls, data: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(configured := data.get("keys", {}), dict):
            return data
        keys: dict[str, Any] = {name: {} for name in DEFAULT_KEYS} | configured
        for name, feedback in DEFAULT_KEYS.items():
            if isinstance(keys[name], dict):
                keys[name] = {"feedback": feedback} | keys[name]
        return data | {"keys": keys}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.models:
            raise ValueError("models: name at least one")
        if self.queue < self.limits.batch:
            raise ValueError("queue must hold at least limits.batch images")
        if self.keys[REFEREE].feedback != HARD_LABEL:
            raise ValueError(f"keys.{REFEREE}: the referee gets hard labels only")
        for name, key in self.keys.items():
            for model in key.models or ():
                if model not in self.models:
                    hint = suggest(model, self.models)
                    raise ValueError(f"keys.{name}.models: {model!r} is not served.{hint}")
        return self

    def policies(self) -> dict[str, Policy]:
        policies = {name: Policy(**dict(key)) for name, key in self.keys.items()}
        for policy in policies.values():
            if policy.rate is not None and policy.burst is None:
                policy.burst = math.ceil(policy.rate)
        if "float32" not in self.keys[REFEREE].model_fields_set:
            # It has to judge whatever another key may send.
            policies[REFEREE].float32 = any(policy.float32 for policy in policies.values())
        return policies


def load_config(path: Path | None, options: Mapping[str, Any]) -> Config:
    """`options` that are not None replace the file's values."""
    settings: dict[str, Any] = {}
    if path is not None:
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read the config {path}: {error}") from None
    given = {name: value for name, value in options.items() if value is not None}
    if "models" in given and isinstance(configured := settings.get("models"), dict):
        # A bare name picks the file's entry of that name.
        given["models"] = {n: own or configured.get(n, {}) for n, own in given["models"].items()}
    try:
        return Config.model_validate(settings | given)
    except ValidationError as error:
        raise UsageError(f"{path or 'Bad option'}: {explain(error)}") from None
