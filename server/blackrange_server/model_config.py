"""A model's entry in the config: a named source, or files of the operator's own."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from blackrange_server.defences.registry import DefenceList
from blackrange_shared.strict import StrictModel

_OWN = ("onnx", "exported", "factory")
# Sources whose name goes on with a path.
LOCAL_PREFIXES = ("file", "trained", "local-dir")


class ModelConfig(StrictModel):
    source: str | None = None
    defences: DefenceList = ()

    onnx: Path | None = None
    exported: Path | None = None
    factory: str | None = None
    weights: Path | None = None

    # The network is given (pixel × white − mean) / std, for pixels in 0 to 1. What is None is
    # read from the shape that an ONNX or exported file declares.
    input_size: tuple[PositiveInt, PositiveInt] | None = None
    layout: Literal["NCHW", "NHWC"] | None = None
    channels: Literal["rgb", "bgr", "grey"] | None = None
    white: PositiveFloat = 1.0
    mean: tuple[float, ...] = (0.0,)
    std: tuple[PositiveFloat, ...] = (1.0,)
    output: str | None = None
    outputs: Literal["logits", "probabilities"] = "logits"
    class_names: tuple[str, ...] | Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _notice_unquoted_dots(cls, data: Any) -> Any:
        if isinstance(data, dict) and any(
            isinstance(value, dict) for name, value in data.items() if name not in cls.model_fields
        ):
            raise ValueError('quote a name that holds a dot, as in [models."resnet18.a1_in1k"]')
        return data

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if sum(getattr(self, name) is not None for name in ("source", *_OWN)) > 1:
            raise ValueError("give only one of source, onnx, exported and factory")
        if not self.is_own and (stray := sorted(self.model_fields_set - {"source", "defences"})):
            raise ValueError(
                f"{stray[0]} needs onnx, exported or factory. A named source brings its own"
            )
        if (self.factory is None) != (self.weights is None):
            raise ValueError("factory and weights go together")
        if self.factory and not self.factory.rpartition(":")[0].endswith(".py"):
            raise ValueError("factory must be PATH.py:FUNCTION")
        if self.factory and self.input_size is None:
            raise ValueError("a factory needs input_size = [HEIGHT, WIDTH]")
        if self.output and not self.onnx:
            raise ValueError("output names one of an ONNX file's outputs. Did you mean outputs?")
        if not {len(self.mean), len(self.std)} <= {1, 3}:
            raise ValueError("mean and std hold one number, or one for each of three channels")
        return self

    @property
    def is_own(self) -> bool:
        return any(getattr(self, name) is not None for name in _OWN)

    def under(self, base: Path) -> Self:
        """With relative paths taken from `base`."""
        moved: dict[str, Any] = {
            name: base / value.expanduser() for name, value in self if isinstance(value, Path)
        }
        if self.factory:
            moved["factory"] = str(base / Path(self.factory).expanduser())
        prefix, _, rest = (self.source or "").partition(":")
        if prefix in LOCAL_PREFIXES or (prefix == "hf" and (base / rest).is_dir()):
            moved["source"] = f"{prefix}:{base / Path(rest).expanduser()}"
        return self.model_copy(update=moved)
