"""The query cap. Its count is a file, so it holds over kills, resumes and runs side by side."""

from pathlib import Path

from filelock import FileLock

from blackrange_shared.errors import BlackrangeError, UsageError
from blackrange_shared.files import write_atomically


class Cap:
    def __init__(self, most: int, path: Path) -> None:
        self._most = most
        self._path = path
        self._lock = FileLock(f"{path}.lock")
        try:
            self.take(0)
        except OSError as error:
            raise UsageError(
                f"Cannot keep the count of queries in {path}: {error.strerror}. "
                "Set spent_file to a place that can be written."
            ) from None

    def spent(self) -> int:
        try:
            text = self._path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except FileNotFoundError:
            return 0
        if not text.isdecimal():
            raise BlackrangeError(f"{self._path} should hold the number of queries sent so far.")
        return int(text)

    def take(self, queries: int) -> None:
        """Count them before they are sent. A negative number gives back some that never left."""
        with self._lock:
            spent = self.spent()
            if queries > 0 and spent + queries > self._most:
                raise BlackrangeError(
                    f"The cap is reached: {spent:,} of {self._most:,} queries have been sent, "
                    f"as counted in {self._path}. Raise max_queries to go on."
                )
            write_atomically(self._path, b"%d\n" % max(spent + queries, 0))
