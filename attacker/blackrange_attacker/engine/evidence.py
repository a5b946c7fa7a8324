"""The rule for success: a picture that was really sent met the goal, lies within ε, and meets the
goal again when the referee asks."""

from collections.abc import Callable

from blackrange_attacker.attacks.protocol import Task
from blackrange_attacker.engine.sent import distance_of
from blackrange_attacker.victim.referee import Verdict
from blackrange_shared.feedback import Feedback, HardLabel
from blackrange_shared.pictures import Pixels

Confirm = Callable[[Pixels], Verdict]

# The curve gains a point when the distance has fallen by this much, which bounds its length.
_CURVE_STEP = 0.997


class Evidence:
    """The nearest picture that met the goal, and how its distance fell.

    Without `confirm` the victim is taken to be deterministic.
    """

    def __init__(self, task: Task, confirm: Confirm | None = None) -> None:
        self.picture: Pixels | None = None
        self.distance = float("inf")
        # (queries, local seconds, distance), and the first such point that is a success.
        self.curve: list[tuple[int, float, float]] = []
        self.success: tuple[int, float, float] | None = None
        # On the picture of a success, or else on the last one that was only lucky.
        self.verdict: Verdict | None = None
        self._task = task
        self._confirm = confirm
        # What to go back to if the nearest picture was only lucky.
        self._fallback: tuple[Pixels | None, float] = self.picture, self.distance
        self._gains: set[float] = set()

    @property
    def scores_never_changed(self) -> bool:
        return len(self._gains) == 1

    def weigh(self, picture: Pixels, feedback: Feedback) -> None:
        goal = self._task.goal
        if len(self._gains) < 2 and not isinstance(feedback, HardLabel):
            self._gains.add(goal.gain(feedback))
        if goal.met(feedback):
            distance = distance_of(picture, self._task.ball)
            if distance < self.distance:
                self.picture, self.distance = picture, distance

    def note_cost(self, queries: int, seconds: float) -> None:
        """Called when all the images that the attack yielded together are answered, since it has
        paid for them all before it can know."""
        if self.picture is None:
            return
        point = queries, seconds, self.distance
        if self.success is None and self._task.ball.admits(self.distance):
            if not self._holds():
                return
            self.success = point
            self.curve.append(point)
        elif not self.curve or self.distance < self.curve[-1][2] * _CURVE_STEP:
            self.curve.append(point)
        if self.success in (None, point):
            self._fallback = self.picture, self.distance

    def close(self) -> None:
        """Past ε the pictures come too fast to confirm each, so only the last one is."""
        if self.success is not None and self.picture is not self._fallback[0]:
            verdict = self.verdict
            if not self._holds():
                self.verdict = verdict
                del self.curve[self.curve.index(self.success) + 1 :]

    def _holds(self) -> bool:
        if self._confirm is None or self.picture is None:
            return True
        self.verdict = self._confirm(self.picture)
        if not self.verdict.holds:
            self.picture, self.distance = self._fallback
        return self.verdict.holds
