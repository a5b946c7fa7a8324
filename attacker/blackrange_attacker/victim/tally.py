"""The attacker's own count of its queries."""

import threading
from collections.abc import Callable


class Tally:
    def __init__(self) -> None:
        self.answered = 0
        # Sent, with no word yet on whether they were charged.
        self.unsettled = 0
        self.on_change: Callable[[], None] = lambda: None
        self._lock = threading.Lock()

    def add(self, *, answered: int = 0, unsettled: int = 0) -> None:
        with self._lock:
            self.answered += answered
            self.unsettled += unsettled
            self.on_change()
