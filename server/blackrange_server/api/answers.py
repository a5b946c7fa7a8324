"""From logits to what one level of feedback shows, and no more."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from starlette.responses import Response

from blackrange_server.defences.base import ScoreDefence
from blackrange_shared import npy
from blackrange_shared.feedback import Level
from blackrange_shared.wire import NO_LABEL, NPY

Columns = dict[str, NDArray[Any]]


# These describe the JSON for OpenAPI. Arrays are serialised directly, which is far faster.
class _Answer(BaseModel):
    refused: list[bool] = Field(
        default=[],
        description="Only if a detector refused an image. Its labels are -1, its scores null",
    )


class HardLabelAnswer(_Answer):
    labels: list[int]


class TopKAnswer(_Answer):
    labels: list[list[int]]
    probabilities: list[list[float | None]]


class FullVectorAnswer(_Answer):
    probabilities: list[list[float | None]]


def reveal(logits: NDArray[Any], level: Level, defences: Sequence[ScoreDefence] = ()) -> Columns:
    if level.kind == "hard-label":
        return {"labels": logits.argmax(axis=1)}
    for defence in defences:
        logits = defence.on_logits(logits.astype(np.float64))
    probabilities = _softmax(logits)
    for defence in defences:
        probabilities = _changed_by(defence, probabilities, logits.argmax(axis=1))
    if level.kind == "full-vector":
        return {"probabilities": np.nan_to_num(probabilities) if defences else probabilities}
    labels = _best(logits, level.k)
    probabilities = np.take_along_axis(probabilities, labels, axis=1)
    if defences:
        withheld = np.isnan(probabilities)
        labels[withheld], probabilities[withheld] = NO_LABEL, 0
    return {"labels": labels, "probabilities": probabilities}


def with_refusals(columns: Columns, refused: NDArray[np.bool_]) -> Columns:
    """`columns` has a row for each image that was not refused."""
    filled: Columns = {}
    for name, column in columns.items():
        blank = NO_LABEL if name == "labels" else np.nan
        filled[name] = np.full((len(refused), *column.shape[1:]), blank, column.dtype)
        filled[name][~refused] = column
    return filled | {"refused": refused}


def respond(columns: Columns, accept: str) -> Response:
    if NPY not in accept:
        content = orjson.dumps(columns, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        records[name] = column
    return Response(npy.encode(records), media_type=NPY)


def _changed_by(
    defence: ScoreDefence, probabilities: NDArray[np.float64], labels: NDArray[Any]
) -> NDArray[np.float64]:
    """The likeliest class is never withheld."""
    best = np.arange(len(labels)), labels
    before = probabilities[best]
    changed = defence.on_probabilities(probabilities)
    changed[best] = np.where(np.isnan(changed[best]), before, changed[best])
    return changed


def _softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    # In float32 a confident model's top score is exactly 1, and tells an attack nothing.
    powers = logits.astype(np.float64)
    powers -= powers.max(axis=1, keepdims=True)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def _best(logits: NDArray[Any], k: int) -> NDArray[Any]:
    """The k best classes of each row. Of equals the lowest comes first, as for a hard label."""
    kth_best = np.partition(logits, -k, axis=1)[:, -k, None]
    rows, labels = np.nonzero(logits >= kth_best)
    ranked = labels[np.lexsort((-logits[rows, labels], rows))]
    firsts = np.searchsorted(rows, np.arange(len(logits)))
    return np.take(ranked, firsts[:, None] + np.arange(k))
