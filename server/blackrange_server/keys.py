"""Secrets: making them, and finding the key that one belongs to."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from blackrange_shared.errors import UsageError
from blackrange_shared.keys_file import read_keys, write_keys
from blackrange_shared.wire import Policy


@dataclass(frozen=True)
class Key:
    name: str
    policy: Policy


class Keyring:
    def __init__(self, policies: Mapping[str, Policy], secret_of: Mapping[str, str]) -> None:
        self.keys = [Key(name, policy) for name, policy in policies.items()]
        # Looking up a digest takes no longer for a guess that is nearly right.
        self._by_digest = {_digest(secret_of[key.name]): key for key in self.keys}
        if len(self._by_digest) != len(self.keys):
            raise UsageError("Two keys in the keys file have the same secret.")

    def find(self, secret: str) -> Key | None:
        return self._by_digest.get(_digest(secret))


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def ensure_secrets(path: Path, names: Iterable[str]) -> dict[str, str]:
    """The keys file's secrets, after giving a random one to each name that has none."""
    wanted = list(names)
    # A complete file needs no lock, and may be mounted read-only.
    if path.exists() and (known := read_keys(path)).keys() >= set(wanted):
        return known
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):  # replicas may start together
        known = read_keys(path) if path.exists() else {}
        known = {name: f"br_{secrets.token_urlsafe(32)}" for name in wanted} | known
        write_keys(path, known)
    return known
