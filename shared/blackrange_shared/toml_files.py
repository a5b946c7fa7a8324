"""The TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from blackrange_shared.errors import UsageError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8. Save it as that.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
