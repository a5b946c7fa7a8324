"""From pictures to a request's body. Every encoding is lossless, so what is judged is what was
sent."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from blackrange_attacker.victim.own_api.description import RequestForm
from blackrange_attacker.victim.own_api.secrets import Secrets
from blackrange_shared.errors import UsageError
from blackrange_shared.pictures import Pixels, as_png

_IMAGE, _PIXELS = "{image}", "{pixels}"


class Encoder:
    def __init__(self, form: RequestForm, batch: int, secrets: Secrets) -> None:
        self._form = form
        self._secrets = secrets
        if form.body is not None:
            if not _holds_a_slot(form.body):
                raise UsageError(f'request.body needs "{_IMAGE}" or "{_PIXELS}" somewhere in it.')
            # A dry run, so that a fault of the template costs no query.
            self._json(form.body, [np.zeros((1, 1, 3), np.uint8)] * batch)

    def arguments(self, images: Sequence[Pixels]) -> tuple[str | None, dict[str, Any]]:
        """The content type, unless httpx sets it, and httpx's arguments for the body."""
        form = self._form
        if form.encoding == "png":
            return "image/png", {"content": as_png(images[0])}
        if form.encoding == "multipart":
            files = [
                (f"{place}.png", as_png(each), "image/png") for place, each in enumerate(images)
            ]
            return None, {"files": [(form.field, file) for file in files]}
        document = self._json(form.body, images) if form.body else self._kserve(images)
        content = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
        return "application/json", {"content": content}

    def _kserve(self, images: Sequence[Pixels]) -> dict[str, Any]:
        form = self._form
        data: Any
        if form.datatype == "BYTES":
            shape, data = [len(images)], [_base64(image) for image in images]
        else:
            tensor = np.stack([self._tensor(image) for image in images])
            shape, data = list(tensor.shape), tensor.ravel()
        return {
            "inputs": [
                {"name": form.field, "shape": shape, "datatype": form.datatype, "data": data}
            ]
        }

    def _json(self, template: Any, images: Sequence[Pixels]) -> Any:
        """The outermost list of one item that holds a slot gets an item for each image."""
        if isinstance(template, dict):
            return {name: self._json(value, images) for name, value in template.items()}
        if isinstance(template, list):
            if len(template) == 1 and _holds_a_slot(template):
                return [self._json(template[0], [image]) for image in images]
            return [self._json(item, images) for item in template]
        if not isinstance(template, str):
            return template
        if _holds_a_slot(template) and len(images) > 1:
            raise UsageError("For a batch above 1, request.body must have the image in a list.")
        if template == _PIXELS:
            return self._tensor(images[0])
        parts = map(self._secrets.filled, template.split(_IMAGE))
        return (_base64(images[0]) if _IMAGE in template else "").join(parts)

    def _tensor(self, image: Pixels) -> Pixels:
        form = self._form
        if form.datatype == "FP32":
            mean, std = np.array([form.mean, form.std], np.float32)
            image = (image / np.float32(255) - mean) / std
        return np.ascontiguousarray(image.transpose(2, 0, 1) if form.layout == "NCHW" else image)


def _holds_a_slot(template: Any) -> bool:
    if isinstance(template, dict):
        template = list(template.values())
    if isinstance(template, list):
        return any(map(_holds_a_slot, template))
    return isinstance(template, str) and (
        template == _PIXELS or _IMAGE in template.replace("${", "")
    )


def _base64(image: Pixels) -> str:
    return base64.b64encode(as_png(image)).decode()
