"""How a caller follows a run."""

from blackrange_attacker.runs.records import Experiment, Result


class Observer:
    """Does nothing. Override what you need."""

    def prepared(self, experiment: Experiment, images: int) -> None:
        """The settings are resolved, and no query has been sent."""

    def chose(self, attack: str, reason: str) -> None:
        """`auto` has chosen."""

    def screened(self, images: int) -> None:
        """The referee has seen this many images."""

    def learning(self, step: str, done: int, total: int) -> None:
        """The attacker is learning from its data, or from queries."""

    def started(self, earlier: list[str]) -> None:
        """The attack starts. `earlier` are the statuses of the images finished before a resume."""

    def queried(self, queries: int) -> None:
        """This sitting has had this many answers. It is called from another thread."""

    def finished(self, result: Result) -> None:
        """An image is saved."""
