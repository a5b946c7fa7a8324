"""From an API's JSON to feedback. Whatever does not fit its description is refused, not guessed."""

from functools import cache
from typing import Any

import jmespath
import numpy as np
import orjson
from jmespath.exceptions import JMESPathError
from numpy.typing import NDArray

from blackrange_attacker.inputs.classes import ClassReader
from blackrange_attacker.victim.client import Answer, Withheld
from blackrange_attacker.victim.own_api.description import Api
from blackrange_shared.feedback import FULL_VECTOR, FullVector, HardLabel, Level, TopK
from blackrange_shared.wire import NO_LABEL, ModelDetails

# Rounding in half precision can put a probability a little past 1.
_SLACK = 1e-3


class BadAnswer(Exception):
    pass


class Decoder:
    def __init__(self, api: Api, model: ModelDetails) -> None:
        self._api = api
        self._form = api.answer
        self._classes = model.classes
        self._reader = ClassReader(model)
        # Classes of one name cannot be told apart in an answer, and count as the first.
        self._exactly = dict(reversed([(n, i) for i, n in enumerate(model.class_names or ())]))
        self._index_of = cache(self._look_up)

    def answers(self, content: bytes, count: int, level: Level) -> list[Answer]:
        try:
            document = orjson.loads(content)
        except orjson.JSONDecodeError:
            raise BadAnswer("it is not JSON") from None
        return [self._feedback(*row, level) for row in self._rows(document, count)]

    def _rows(self, document: Any, count: int) -> list[tuple[list[Any] | None, list[Any] | None]]:
        """Each image's labels and scores."""
        if self._form.each:
            items = self._find("each", document)
            if not isinstance(items, list) or len(items) != count:
                found = len(items) if isinstance(items, list) else "no list of"
                raise BadAnswer(f"answer.each finds {found} results for {count} images")
            return [(self._values("labels", item), self._values("scores", item)) for item in items]
        labels, scores = self._values("labels", document), self._values("scores", document)
        if count == 1:
            return [(labels, scores)]
        # The images' values are run together, so a short list could not be told from a lost one.
        feedback = self._api.feedback
        width = self._classes if labels is None or feedback == FULL_VECTOR else feedback.k or 1
        for values in (labels, scores):
            if values is not None and len(values) != count * width:
                raise BadAnswer(
                    f"it has {len(values):,} values for {count} images of {width:,} each. "
                    "See batch, classes and answer.each"
                )
        rows = [slice(first, first + width) for first in range(0, count * width, width)]
        return [(labels and labels[row], scores and scores[row]) for row in rows]

    def _find(self, what: str, document: Any) -> Any:
        expression = getattr(self._form, what)
        try:
            found = jmespath.search(expression, document)
        except JMESPathError:
            found = None
        # `[].label` also gives an empty list where the items have no such field.
        if found is None or (found == [] and b"[]" not in orjson.dumps(document)):
            raise BadAnswer(f"answer.{what} = {expression!r} finds nothing in it")
        return found

    def _values(self, what: str, document: Any) -> list[Any] | None:
        return _flat(self._find(what, document)) if getattr(self._form, what) else None

    def _feedback(self, names: list[Any] | None, values: list[Any] | None, level: Level) -> Answer:
        if names is not None and values is not None and len(names) != len(values):
            raise BadAnswer(f"it has {len(names)} labels and {len(values)} scores")
        if names == []:
            return Withheld("refused", charged=True)
        if names is None:
            labels = np.arange(len(values or ()))
        else:
            labels = np.array([self._index_of(str(name)) for name in names])
        if values is None:
            return HardLabel(int(labels[0]))
        needs_all = self._api.feedback == FULL_VECTOR or self._form.scale == "logits"
        if (names is None or needs_all) and len(values) != self._classes:
            raise BadAnswer(
                f"it has {len(values):,} scores for {self._classes:,} classes. See classes, or "
                "feedback if the API lists only the best"
            )
        scores = self._probabilities(values)
        order = np.argsort(-scores, kind="stable")
        if level.kind == "hard-label":
            return HardLabel(int(labels[order[0]]))
        if level.kind == "full-vector":
            vector = np.zeros(self._classes)
            np.maximum.at(vector, labels, scores)
            return FullVector(vector)
        best, missing = order[: level.k], (0, max(level.k - len(order), 0))
        return TopK(
            np.pad(labels[best], missing, constant_values=NO_LABEL), np.pad(scores[best], missing)
        )

    def _probabilities(self, values: list[Any]) -> NDArray[np.float64]:
        try:
            scores = np.array(values, np.float64)
        except (TypeError, ValueError):
            scores = np.array(np.nan)
        if not np.isfinite(scores).all():
            raise BadAnswer("a score is not a number")
        if self._form.scale == "logits":
            scores = np.exp(scores - scores.max())
            return np.asarray(scores / scores.sum())
        unit = 100 if self._form.scale == "percent" else 1
        if scores.min() < 0 or scores.max() > unit * (1 + _SLACK):
            raise BadAnswer(
                f"its scores run from {scores.min():.3g} to {scores.max():.3g}, and so are not "
                f'{self._form.scale}. answer.scale can be "logits" or "percent"'
            )
        return np.minimum(scores / unit, 1)

    def _look_up(self, name: str) -> int:
        if name in self._exactly:
            return self._exactly[name]
        try:
            return self._reader.read(name, self._form.label_base)
        except ValueError:
            raise BadAnswer(
                f"the label {name!r} is not one of the {self._classes:,} classes. "
                "See classes and answer.label_base"
            ) from None


def _flat(found: Any) -> list[Any]:
    if not isinstance(found, list):
        return [found]
    if found and isinstance(found[0], list):
        return [value for item in found for value in _flat(item)]
    return found
