"""The server's keys file: the secrets, and what `blackrange-server keys` has done."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import NonNegativeInt

from blackrange_server.keys.policy import KeyConfig
from blackrange_server.names import Name
from blackrange_shared.keys_file import KeysFile


class Store(KeysFile):
    # The policies of keys that are not in the config.
    added: dict[Name, KeyConfig] = {}
    # These get no new secret at the next start.
    revoked: list[str] = []
    resets: dict[str, NonNegativeInt] = {}

    def issue(self, name: str) -> str:
        self.revoked = [other for other in self.revoked if other != name]
        self.keys[name] = f"br_{secrets.token_urlsafe(32)}"
        return self.keys[name]

    def lacking(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.keys and name not in self.revoked]


@contextmanager
def editing(path: Path) -> Iterator[Store]:
    path = path.resolve()  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock := f"{path}.lock"):  # replicas may start together
        before = path.stat() if path.exists() else None
        store = Store.read(path) if before else Store(keys={})
        yield store
        store.write(path)
        if before and before.st_uid != path.stat().st_uid:
            # After `sudo`, the server must still be able to read it.
            for file in (path, lock):
                os.chown(file, before.st_uid, before.st_gid)


def ensure_secrets(path: Path, names: Iterable[str]) -> dict[str, str]:
    """The keys file's secrets, after giving a random one to each new name."""
    wanted = list(names)
    # A complete file needs no lock, and may be mounted read-only.
    if path.exists() and not (store := Store.read(path)).lacking(wanted):
        return store.keys
    with editing(path) as store:
        for name in store.lacking(wanted):
            store.issue(name)
    return store.keys
