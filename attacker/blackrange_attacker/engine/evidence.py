"""The rule for success: a picture that was really sent met the goal, and lies within ε."""

from blackrange_attacker.attacks.protocol import Task
from blackrange_attacker.engine.sent import distance_of
from blackrange_shared.feedback import Feedback, HardLabel
from blackrange_shared.pictures import Pixels

# The curve gains a point when the distance has fallen by this much, which bounds its length.
_CURVE_STEP = 0.997


class Evidence:
    """The nearest picture that met the goal, and how its distance fell."""

    def __init__(self, task: Task) -> None:
        self.picture: Pixels | None = None
        self.distance = float("inf")
        # (queries, local seconds, distance), and the first such point within ε.
        self.curve: list[tuple[int, float, float]] = []
        self.success: tuple[int, float, float] | None = None
        self._task = task
        self._gains: set[float] = set()

    @property
    def scores_never_changed(self) -> bool:
        return len(self._gains) == 1

    def weigh(self, picture: Pixels, feedback: Feedback) -> None:
        goal = self._task.goal
        if len(self._gains) < 2 and not isinstance(feedback, HardLabel):
            self._gains.add(goal.gain(feedback))
        if (
            goal.met(feedback)
            and (distance := distance_of(picture, self._task.ball)) < self.distance
        ):
            self.picture, self.distance = picture, distance

    def note_cost(self, queries: int, seconds: float) -> None:
        """Called when all the images that the attack yielded together are answered, since it has
        paid for them all before it can know."""
        if self.picture is None:
            return
        point = queries, seconds, self.distance
        if self.success is None and self._task.ball.admits(self.distance):
            self.success = point
            self.curve.append(point)
        elif not self.curve or self.distance < self.curve[-1][2] * _CURVE_STEP:
            self.curve.append(point)
