"""From logits to what one level of feedback shows, and no more."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel
from starlette.responses import Response

from blackrange_server.runtime.interface import Logits
from blackrange_shared import npy
from blackrange_shared.feedback import Level
from blackrange_shared.wire import NPY

Columns = dict[str, NDArray[Any]]


# These three describe the JSON for OpenAPI. Arrays are serialised directly, which is far faster.
class HardLabelAnswer(BaseModel):
    labels: list[int]


class TopKAnswer(BaseModel):
    labels: list[list[int]]
    probabilities: list[list[float]]


class FullVectorAnswer(BaseModel):
    probabilities: list[list[float]]


def reveal(logits: Logits, level: Level) -> Columns:
    if level.kind == "hard-label":
        return {"labels": logits.argmax(axis=1)}
    probabilities = _softmax(logits)
    if level.kind == "full-vector":
        return {"probabilities": probabilities}
    labels = _best(logits, level.k)
    return {"labels": labels, "probabilities": np.take_along_axis(probabilities, labels, axis=1)}


def respond(columns: Columns, accept: str) -> Response:
    if NPY not in accept:
        content = orjson.dumps(columns, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        records[name] = column
    return Response(npy.encode(records), media_type=NPY)


def _softmax(logits: Logits) -> NDArray[np.float64]:
    # In float32 a confident model's top score is exactly 1, and tells an attack nothing.
    powers = logits.astype(np.float64)
    powers -= powers.max(axis=1, keepdims=True)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def _best(logits: Logits, k: int) -> NDArray[Any]:
    """The k best classes of each row. Of equals the lowest comes first, as for a hard label."""
    kth_best = np.partition(logits, -k, axis=1)[:, -k, None]
    rows, labels = np.nonzero(logits >= kth_best)
    ranked = labels[np.lexsort((-logits[rows, labels], rows))]
    firsts = np.searchsorted(rows, np.arange(len(logits)))
    return np.take(ranked, firsts[:, None] + np.arange(k))
