"""The attacker. These names are its Python API, which docs/python.md describes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blackrange_attacker.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # On demand, so that `blackrange --help` loads neither NumPy nor httpx.
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.api"), name)
