"""What an attack is: a generator over one image, which yields requests and is sent the answers.

| It yields                     | It is sent                                         |
|-------------------------------|----------------------------------------------------|
| an image                      | the victim's `Feedback`, for one query             |
| an iterable of images         | a list of `Feedback`. The images are drawn lazily  |
| a `LocalRequest`              | whatever the surrogates answer                     |
| an `Iterate`                  | the local seconds spent on this image so far       |

Images are height × width × 3, in grey levels (0 to 255), of any real dtype. The engine reads an
image before it resumes the attack, so an attack may reuse one buffer. The engine ends the attack
on success or when a budget is spent. An attack that gives up returns its reason.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from blackrange_attacker.attacks.ball import Ball, Norm
from blackrange_attacker.attacks.goal import Goal
from blackrange_shared.feedback import Feedback, Level
from blackrange_shared.pictures import Pixels


@dataclass(frozen=True)
class Budget:
    """Limits for one image. The first one spent ends it."""

    queries: int | None = None
    seconds: float | None = None
    iterations: int | None = None


class LocalRequest(ABC):
    """Work for the surrogates, which the engine batches across images."""

    @property
    @abstractmethod
    def batch_key(self) -> Hashable:
        """Requests with equal keys are served together, and share the time equally."""


class Surrogates(Protocol):
    @property
    def images_in_flight(self) -> int:
        """How many images to attack at once on this hardware."""

    def serve(self, requests: Sequence[Any]) -> Sequence[Any]:
        """One answer for each of these `LocalRequest`s, which have equal batch keys."""

    def measure(self, picture: Pixels, goal: Goal) -> Mapping[str, float]:
        """How a picture, in grey levels, fares on the surrogates themselves."""


@dataclass(frozen=True)
class Iterate:
    """The end of one local iteration, with the picture that the attacker would now submit.

    `candidate` is called later, and only for checkpoints, so what it reads must not change.
    `measures` are the attacker's own figures, such as the surrogates' loss.
    """

    candidate: Callable[[], Pixels]
    measures: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class HeadStart:
    """A picture in the ball that an earlier stage made, and the victim's answer to it."""

    picture: Pixels
    answer: Feedback


@dataclass(frozen=True, eq=False)
class Task:
    """All that an attack knows about one image."""

    ball: Ball
    goal: Goal
    feedback: Level
    classes: int
    budget: Budget
    # Images that may be of the target class, read when indexed. Checking one costs a query.
    starts: Sequence[Pixels] = ()
    # The user's images, the same for every task, for attacks that mix other pictures in.
    pool: Sequence[Pixels] = ()
    # Whether the attack goes on after success, to make the distance as small as it can.
    past_eps: bool = False
    # Where a query attack begins, in place of its own first guess.
    head_start: HeadStart | None = None

    @property
    def original(self) -> Pixels:
        return self.ball.original

    @property
    def eps(self) -> float:
        return self.ball.eps

    @property
    def norm(self) -> Norm:
        return self.ball.norm

    @property
    def integer(self) -> bool:
        """Whether images are rounded to whole grey levels on sending."""
        return self.ball.integer


Request = Pixels | Iterable[Pixels] | LocalRequest | Iterate
_Result = TypeVar("_Result")

# A part of an attack, used as `result = yield from part(...)`.
Steps = Generator[Request, Any, _Result]
Search = Steps[str | None]
