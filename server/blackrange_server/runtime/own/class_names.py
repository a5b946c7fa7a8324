"""Class names: a list in the config, or a file."""

import json
from collections.abc import Sequence
from pathlib import Path

from blackrange_shared.errors import UsageError


def read_class_names(given: Sequence[str] | Path | None, classes: int) -> list[str] | None:
    if given is None:
        return None
    names = _from_file(given) if isinstance(given, Path) else list(given)
    if len(names) != classes:
        raise UsageError(f"it has {classes} classes, but class_names holds {len(names)}.")
    return names


def _from_file(path: Path) -> list[str]:
    """A name on each line; or in a .json file a list, or an object from "0" upwards."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} must be saved as UTF-8.") from None
    if path.suffix.lower() != ".json":
        return [line.strip() for line in text.splitlines() if line.strip()]
    try:
        names = json.loads(text)
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise UsageError(f'{path} must hold a list of names, or {{"0": NAME, "1": NAME, ...}}.')
    return names
