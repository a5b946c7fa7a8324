"""The victim's settings: a TOML file, with the command line laid over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from blackrange_server.keys.policy import KeyConfig, policies_of
from blackrange_server.logs import LogFormat
from blackrange_server.model_config import ModelConfig
from blackrange_server.names import Name
from blackrange_shared.errors import UsageError, explain, suggest
from blackrange_shared.feedback import HARD_LABEL
from blackrange_shared.keys_file import REFEREE
from blackrange_shared.strict import StrictModel
from blackrange_shared.toml_files import read_toml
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


class Config(StrictModel):
    # The folder of the file's relative paths, itself relative to the file.
    base: Path = Path()
    host: str = "127.0.0.1"
    port: Port = 8000
    metrics_host: str = "127.0.0.1"
    metrics_port: Port = 9464
    redis: str | None = Field(default=None, repr=False)
    device: Device = "auto"
    workers: PositiveInt = 1
    keys_file: Path = Path("keys.json")
    log_format: LogFormat = "auto"
    queue: PositiveInt = 1024
    queue_bytes: Annotated[int, Field(ge=1 << 20)] = 256 << 20
    shutdown_seconds: NonNegativeInt = 30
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
        # Or one key's request could take all the room.
        if self.queue < 2 * self.limits.batch:
            raise ValueError("queue must be at least twice limits.batch")
        if self.queue_bytes < 2 * self.limits.body_bytes:
            raise ValueError("queue_bytes must be at least twice limits.body_bytes")
        if self.keys[REFEREE].feedback != HARD_LABEL:
            raise ValueError(f"keys.{REFEREE}: the referee gets hard labels only")
        if self.keys[REFEREE].defences:
            raise ValueError(f"keys.{REFEREE}: the referee meets the defences of the key it judges")
        return self

    def check_served(self, name: str, key: KeyConfig) -> None:
        for model in key.models or ():
            if model not in self.models:
                hint = suggest(model, self.models)
                raise UsageError(f"keys.{name}.models: {model!r} is not served.{hint}")

    def policies(self) -> dict[str, Policy]:
        return policies_of(self.keys)


def load_config(path: Path | None, options: Mapping[str, Any]) -> Config:
    """`options` that are not None replace the file's values."""
    settings = read_toml(path) if path else {}
    given = {name: value for name, value in options.items() if value is not None}
    typed = {name for name, own in given.get("models", {}).items() if own}
    if "models" in given and isinstance(configured := settings.get("models"), dict):
        # A bare name picks the file's entry of that name.
        given["models"] = {n: own or configured.get(n, {}) for n, own in given["models"].items()}
    try:
        config = Config.model_validate(settings | given)
    except ValidationError as error:
        raise UsageError(f"{path or 'Bad option'}: {explain(error)}") from None
    for name, key in config.keys.items():
        config.check_served(name, key)
    if path is None:
        return config

    base, moved = path.parent / config.base, dict[str, Any]()
    if "models" in settings:
        models = config.models.items()
        moved["models"] = {
            name: each if name in typed else each.under(base) for name, each in models
        }
    if "keys_file" in settings.keys() - given.keys():
        moved["keys_file"] = base / config.keys_file.expanduser()
    return config.model_copy(update=moved)
