"""Stands between an attack and the engine, to change its queries or their answers."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

import numpy as np

from blackrange_attacker.attacks.protocol import Iterate, LocalRequest, Search, Steps, Task
from blackrange_shared.feedback import Feedback
from blackrange_shared.pictures import Pixels

Start = Callable[[Task, np.random.Generator], Search]
# It must read each image before it draws the next, as the engine does.
Ask = Callable[[Iterable[Pixels]], Steps[list[Feedback]]]


def asking_through(ask: Ask, search: Search) -> Search:
    answer: Any = None
    with closing(search):
        while True:
            try:
                request = search.send(answer)
            except StopIteration as stop:
                reason: str | None = stop.value
                return reason
            if isinstance(request, LocalRequest | Iterate):
                answer = yield request
            elif isinstance(request, np.ndarray):
                (answer,) = yield from ask([request])
            else:
                answer = yield from ask(request)
