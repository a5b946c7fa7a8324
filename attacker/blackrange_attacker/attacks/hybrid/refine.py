"""Refine: fine-tune the surrogates on the victim's answers so far, then warm-start from them."""

import io
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from blackrange_attacker.attacks.auto import query_attack
from blackrange_attacker.attacks.ball import sendable
from blackrange_attacker.attacks.definition import Conditions, Method, Overrides, keyword_parameters
from blackrange_attacker.attacks.hybrid.presets import build_preset
from blackrange_attacker.attacks.parts.answers import shown_probabilities
from blackrange_attacker.attacks.parts.parameters import Size
from blackrange_attacker.attacks.protocol import Search, Task
from blackrange_attacker.surrogates.adapters import Adapters, Batch
from blackrange_attacker.surrogates.ensemble import Ensemble
from blackrange_attacker.surrogates.requests import as_picture
from blackrange_shared.errors import UsageError
from blackrange_shared.feedback import Feedback
from blackrange_shared.pictures import Pixels

_OWN = ("steps", "rate")
# The latest answers are kept, up to this size: 25 at 224 pixels, and 1,024 at 32.
_MOST_BYTES, _MOST_ANSWERS = 4_000_000, 1024
_PIXELS_IN_A_BATCH, _LARGEST_BATCH = 2 * 224 * 224, 32


def build(overrides: Overrides, conditions: Conditions) -> Method:
    """Besides `steps` and `rate` it takes `transfer`, and the parameters of a warm start."""
    rest = dict(overrides)
    own = keyword_parameters(refine, {name: rest.pop(name) for name in _OWN if name in rest})
    transfer = rest.pop("transfer", "glimpse")
    choice = query_attack(conditions.feedback, conditions.goal, conditions.norm)
    hybrid = build_preset(transfer, choice.attack, choice.parameters | rest, conditions)
    notebook = Notebook()

    def prepare(ensemble: Ensemble) -> None:
        if hybrid.prepare:
            hybrid.prepare(ensemble)
        notebook.attach(ensemble)

    parameters = {**own, **hybrid.parameters}
    return Method(partial(refine, notebook, hybrid, **own), parameters, prepare, notebook)


def refine(
    notebook: "Notebook",
    hybrid: Method,
    task: Task,
    rng: np.random.Generator,
    *,
    steps: Annotated[int, Field(ge=0, le=10_000)] = 8,
    rate: Size = 0.001,
) -> Search:
    """Suya et al., 2020. Before each image, every surrogate takes `steps` steps on past answers.

    Departures: only a scale and a shift for each channel are trained; and as an image's queries are
    much alike, only its 1st, 2nd, 4th, 8th ... single query is learnt from. The answer that
    ends an image is never seen.
    """
    notebook.study(steps, rate, rng)
    answer, asked = None, 0
    with closing(hybrid.search(task, rng)) as search:
        while True:
            try:
                request = search.send(answer)
            except StopIteration as stop:
                reason: str | None = stop.value
                return reason
            answer = yield request
            if isinstance(request, np.ndarray) and (asked := asked + 1).bit_count() == 1:
                notebook.note(request, answer, task.classes)


class Notebook:
    """The adapters, and the latest answers. It is the method's `Memory`."""

    def __init__(self) -> None:
        self._adapters: list[Adapters] = []
        self._pictures: list[Pixels] = []
        self._shown: list[Pixels] = []

    def attach(self, ensemble: Ensemble) -> None:
        for member in ensemble.members:
            if not (member.knows_victims_classes and member.anatomy.weighted):
                raise UsageError(
                    f"refine cannot train {member.name}: it needs the victim's classes, and "
                    "convolutions or linear layers."
                )
        self._adapters = [Adapters(member) for member in ensemble.members]

    def note(self, picture: Pixels, answer: Feedback, classes: int) -> None:
        if answer.refused:
            return
        self._pictures.append(sendable(picture, integer=True).copy())
        self._shown.append(shown_probabilities(answer, classes))
        room = min(max(_MOST_BYTES // (picture.size + 4 * classes), 1), _MOST_ANSWERS)
        del self._pictures[:-room], self._shown[:-room]

    def study(self, steps: int, rate: float, rng: np.random.Generator) -> None:
        if self._pictures:
            for adapters in self._adapters:
                adapters.train(self._batches(steps, adapters.values.device, rng), rate)

    def _batches(
        self, count: int, device: torch.device, rng: np.random.Generator
    ) -> Iterator[Batch]:
        size = min(max(_PIXELS_IN_A_BATCH // self._pictures[0][..., 0].size, 1), _LARGEST_BATCH)
        for _ in range(count):
            chosen = rng.permutation(len(self._pictures))[:size]
            pictures = torch.cat([as_picture(self._pictures[at], device) for at in chosen])
            shown = torch.from_numpy(np.stack([self._shown[at] for at in chosen])).to(device)
            yield pictures, partial(cross_entropy, shown)

    def save(self) -> bytes:
        stream = io.BytesIO()
        values = [adapters.values.cpu().numpy() for adapters in self._adapters]
        np.savez(stream, *values, pictures=np.array(self._pictures), shown=np.array(self._shown))
        return stream.getvalue()

    def load(self, saved: bytes) -> None:
        arrays = np.load(io.BytesIO(saved), allow_pickle=False)
        self._pictures, self._shown = list(arrays["pictures"]), list(arrays["shown"])
        for place, adapters in enumerate(self._adapters):
            adapters.values = adapters.values.new_tensor(arrays[f"arr_{place}"])


def cross_entropy(shown: Tensor, logits: Tensor) -> Tensor:
    """The classes that an answer hides count as one, which has the rest of the probability."""
    logs = logits.log_softmax(1)
    hidden = logs.masked_fill(shown > 0, -1e4).logsumexp(1)
    rest = (1 - shown.sum(1)).clamp(min=0) * (shown == 0).any(1)
    return -((shown * logs).sum(1) + rest * hidden).mean()
