"""The keys file: `{"keys": {NAME: SECRET}}`, readable by its owner alone."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, StringConstraints, ValidationError

from blackrange_shared.errors import UsageError, explain
from blackrange_shared.files import write_atomically

REFEREE = "referee"

# Printable ASCII without spaces, since a secret travels in a header.
Secret = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[!-~]+$")]


class KeysFile(BaseModel):
    keys: dict[str, Secret]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            raise UsageError(f"{path} is not a keys file: {explain(error)}") from None
        except (OSError, UnicodeDecodeError) as error:
            raise UsageError(f"Cannot read the keys file {path}: {error}") from None

    def write(self, path: Path) -> None:
        text = self.model_dump_json(indent=2, exclude_defaults=True) + "\n"
        write_atomically(path, text.encode(), mode=0o600)


def read_keys(path: Path) -> dict[str, str]:
    return KeysFile.read(path).keys


def write_keys(path: Path, keys: dict[str, str]) -> None:
    KeysFile(keys=keys).write(path)
