"""Where an attack starts, and which surrogates each iteration uses."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import repeat

import torch
from pydantic import PositiveInt
from torch import Tensor

from blackrange_attacker.attacks.protocol import Steps
from blackrange_attacker.attacks.transfer.parts import Part
from blackrange_attacker.attacks.transfer.scene import Scene
from blackrange_attacker.surrogates.requests import Gradients


class Start(Part):
    @abstractmethod
    def move(self, picture: Tensor, scene: Scene) -> Steps[Tensor]: ...


class Noise(Start):
    """Add uniform noise of up to ε."""

    name = "noise"

    def move(self, picture: Tensor, scene: Scene) -> Steps[Tensor]:
        yield from ()
        return scene.project(picture + scene.uniform(-scene.eps, scene.eps, picture.shape))


class OutputDirection(Start):
    """Take `steps` steps of ε that push the logits in a random direction (Tashiro et al., 2020)."""

    name = "output-direction"
    steps: PositiveInt = 2

    def move(self, picture: Tensor, scene: Scene) -> Steps[Tensor]:
        directions: dict[int, Tensor] = {}

        def along(logits: Tensor) -> Tensor:
            if (classes := logits.shape[1]) not in directions:
                directions[classes] = scene.uniform(-1, 1, (classes,))
            return logits @ directions[classes]

        def objective(logits: Sequence[Tensor]) -> Tensor:
            return torch.stack([along(each) for each in logits]).mean(0)

        for _ in range(self.steps):
            _, gradient = yield Gradients(picture, scene.team, objective=objective)
            picture = scene.project(picture + scene.eps * scene.steepest(gradient))
        return picture


class Turns(Part):
    @abstractmethod
    def __call__(self, scene: Scene) -> Iterator[tuple[int, ...]]:
        """The surrogates of each iteration."""


class Together(Turns):
    """Every iteration uses all the surrogates."""

    name = "together"

    def __call__(self, scene: Scene) -> Iterator[tuple[int, ...]]:
        return repeat(scene.team)


class Rotate(Turns):
    """Each iteration uses one. Cheaper ones get more turns, up to twice as many."""

    name = "rotate"

    def __call__(self, scene: Scene) -> Iterator[tuple[int, ...]]:
        operations = {member: max(1, scene.lineup.operations[member]) for member in scene.team}
        dearest = 2 * min(operations.values())
        spent = dict.fromkeys(scene.team, 0)
        while True:
            member = min(spent, key=spent.__getitem__)
            spent[member] += min(operations[member], dearest)
            yield (member,)
