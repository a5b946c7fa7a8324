"""A sweep file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from blackrange_attacker.data.scenario import ScenarioSpec
from blackrange_shared.errors import UsageError, explain
from blackrange_shared.strict import StrictModel
from blackrange_shared.toml_files import read_toml

Table = dict[str, Any]
# It becomes a folder, and a model's name.
VictimName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]

_SCENARIO = "scenario:"


class Sweep(StrictModel):
    """docs/sweeps.md describes each field."""

    title: str | None = None
    # Draws the targets, which a run's own seed therefore leaves as they are.
    seed: NonNegativeInt = 0
    scenario: ScenarioSpec | None = None
    victims: dict[VictimName, Table] = {}
    server: Table = {}
    defaults: Table = {}
    runs: list[Table] = Field(min_length=1)
    _file: Path | None = None
    _options: tuple[str, ...] = ()

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def options(self) -> tuple[str, ...]:
        """Those of the command line that changed the file's defaults."""
        return self._options

    @property
    def base(self) -> Path:
        """What relative paths start from."""
        return self._file.parent if self._file else Path.cwd()

    @property
    def has_own_victim(self) -> bool:
        return not self.server.keys() & {"url", "api"}

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.victims and not self.has_own_victim:
            raise ValueError("[victims] are served by the sweep itself, so give [server] no url")
        return self

    def locate(self, written: str | Path, out: Path) -> Path:
        """The absolute path that the file means."""
        if not str(written).startswith(_SCENARIO):
            return (self.base / Path(written).expanduser()).resolve()
        if self.scenario is None:
            raise UsageError(f"{written} needs a [scenario] table.")
        return scenario_folder(out) / str(written).removeprefix(_SCENARIO)


def runs_folder(out: Path) -> Path:
    return out / "runs"


def scenario_folder(out: Path) -> Path:
    return out.resolve() / "scenario"


def read_sweep(path: Path | str, images: Path | None = None, labels: Path | None = None) -> Sweep:
    """`images` and `labels` replace those of the file's defaults."""
    path = Path(path)
    try:
        sweep = Sweep.model_validate(read_toml(path))
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from None
    paths = {"images": images, "labels": labels}
    given = {name: str(each.resolve()) for name, each in paths.items() if each}
    sweep = sweep.model_copy(update={"defaults": sweep.defaults | given})
    sweep._file = path.resolve()
    sweep._options = tuple(word for name, each in given.items() for word in (f"--{name}", each))
    return sweep
