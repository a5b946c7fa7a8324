"""The victim's API, as one key sees it."""

import uuid
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal, Self, TypeVar
from urllib.parse import quote

import numpy as np
from pydantic import BaseModel, ValidationError

from blackrange_attacker.victim.connection import Connection, Refused
from blackrange_attacker.victim.tally import Tally
from blackrange_shared import npy
from blackrange_shared.errors import BlackrangeError, UsageError
from blackrange_shared.feedback import Feedback, FullVector, HardLabel, Level, TopK
from blackrange_shared.pictures import Pixels
from blackrange_shared.wire import NPY, ModelDetails, ProblemType, Usage

_Document = TypeVar("_Document", bound=BaseModel)
_NPY_HEADER_BYTES = 128


@dataclass(frozen=True)
class Terms:
    """What a query costs, and who counts it."""

    # Images a second.
    rate: float | None
    price: float | None
    counted_by: Literal["ledger", "client"]


class Client:
    def __init__(self, connection: Connection, secret: str) -> None:
        self.connection = connection
        self.tally = Tally()
        # Shared with every twin.
        self._tallies = [self.tally]
        self._authorization = {"Authorization": f"Bearer {secret}"}
        # As it was when this client was made.
        self.usage = self._get("/v1/usage", Usage)
        self.terms = Terms(self.usage.rate, price=None, counted_by="ledger")

    def twin(self) -> Self:
        """The same key, with a tally of its own."""
        twin = copy(self)
        twin.tally = Tally()
        self._tallies.append(twin.tally)
        return twin

    def details(self, model: str) -> ModelDetails:
        try:
            return self._get(f"/v1/details/{quote(model)}", ModelDetails)
        except Refused as refusal:
            if refusal.is_for(ProblemType.UNKNOWN_MODEL):
                raise UsageError(f"{model!r}: {refusal.problem.detail}") from None
            raise

    def quota_left(self) -> int | None:
        if self.usage.quota is None:
            return None
        sent = sum(tally.answered + tally.unsettled for tally in self._tallies)
        return self.usage.quota - self.usage.queries - sent

    def largest_batch(self, image_bytes: int) -> int:
        """The most images that a request can hold and still be answered."""
        limits = self.usage.limits
        sizes = [limits.batch, (limits.body_bytes - _NPY_HEADER_BYTES) // image_bytes]
        if self.usage.burst is not None:
            # With a whole burst the bucket would be full when the wait ends, and overflow.
            sizes.append(self.usage.burst // 2)
        if (left := self.quota_left()) is not None:
            sizes.append(left)
        return max(min(sizes), 1)

    def ask(self, model: str, level: Level, images: Sequence[Pixels]) -> list[Feedback]:
        """One request. The images have one shape, and are uint8, or float32 in 0 to 1."""
        count = len(images)
        path = f"/v1/models/{quote(model)}/{level.kind}" + (f"?k={level.k}" if level.k else "")
        headers = self._authorization | {
            "Content-Type": NPY,
            "Accept": NPY,
            "Idempotency-Key": uuid.uuid4().hex,
        }
        chunks = [npy.header((count, *images[0].shape), images[0].dtype), *map(_bytes_of, images)]
        self.tally.add(unsettled=count)
        try:
            content = self.connection.post(path, headers, chunks)
        except Refused:
            self.tally.add(unsettled=-count)
            raise
        self.tally.add(answered=count, unsettled=-count)
        return _feedback_in(content, level)

    def _get(self, path: str, document: type[_Document]) -> _Document:
        try:
            return document.model_validate_json(self.connection.get(path, self._authorization))
        except ValidationError:
            raise BlackrangeError(f"{self.connection.url} is not a blackrange victim.") from None


def _bytes_of(image: Pixels) -> bytes:
    """Without a copy, if `image` is a view of a whole `bytes` object."""
    owner = image.base
    whole = isinstance(owner, bytes) and len(owner) == image.nbytes and image.flags.c_contiguous
    return owner if whole and isinstance(owner, bytes) else image.tobytes()


def _feedback_in(content: bytes, level: Level) -> list[Feedback]:
    records = npy.decode(content)
    if level.kind == "hard-label":
        return [HardLabel(label) for label in records["labels"].tolist()]
    # Copied, so that an attack which keeps one answer does not keep its whole batch.
    probabilities = map(np.array, records["probabilities"])
    if level.kind == "full-vector":
        return list(map(FullVector, probabilities))
    return list(map(TopK, map(np.array, records["labels"]), probabilities))
