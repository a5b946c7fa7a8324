"""The keys file: `{"keys": {NAME: SECRET}}`, readable by its owner alone."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints, ValidationError

from blackrange_shared.errors import UsageError, explain
from blackrange_shared.files import write_atomically

REFEREE = "referee"

# Printable ASCII without spaces, since a secret travels in a header.
Secret = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[!-~]+$")]


class _KeysFile(BaseModel):
    keys: dict[str, Secret]


def read_keys(path: Path) -> dict[str, str]:
    try:
        return _KeysFile.model_validate_json(path.read_text(encoding="utf-8-sig")).keys
    except ValidationError as error:
        raise UsageError(f"{path} is not a keys file: {explain(error)}") from None
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read the keys file {path}: {error}") from None


def write_keys(path: Path, keys: dict[str, str]) -> None:
    text = _KeysFile(keys=keys).model_dump_json(indent=2) + "\n"
    write_atomically(path, text.encode(), mode=0o600)
