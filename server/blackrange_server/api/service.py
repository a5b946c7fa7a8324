"""The path of a query: policy, input, queue, ledger, model, answer. Each step can refuse."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from blackrange_server.api.answers import respond, reveal
from blackrange_server.api.bodies import read_upload
from blackrange_server.keys import Key, Keyring
from blackrange_server.ledger.ledger import Ledger, Order
from blackrange_server.metrics import Metrics
from blackrange_server.refusal import Refusal
from blackrange_server.runtime.batcher import Batcher
from blackrange_shared.errors import suggest
from blackrange_shared.feedback import Level
from blackrange_shared.wire import Limits, ProblemType


@dataclass(frozen=True)
class Service:
    keyring: Keyring
    ledger: Ledger
    models: Mapping[str, Batcher]
    metrics: Metrics
    limits: Limits

    def model(self, name: str, key: Key) -> Batcher:
        if name not in self.models:
            hint = suggest(name[:200], filter(key.policy.may_use, self.models))
            raise Refusal(ProblemType.UNKNOWN_MODEL, f"No such model is served.{hint}")
        if not key.policy.may_use(name):
            raise Refusal(ProblemType.MODEL_FORBIDDEN, "This key may not use this model.")
        return self.models[name]

    async def answer(self, request: Request, key: Key, name: str, level: Level) -> Response:
        started = time.perf_counter()
        if not key.policy.feedback.covers(level):
            detail = f"This key gets {key.policy.feedback} feedback at most, not {level}."
            raise Refusal(ProblemType.FEEDBACK_FORBIDDEN, detail)
        model = self.model(name, key)
        size, classes = model.details.input_size, model.details.classes
        if level.k >= classes:
            detail = (
                f"k must be below the model's {classes} classes. All of them are a full vector."
            )
            raise Refusal(ProblemType.BAD_INPUT, detail)

        upload = await read_upload(request, self.limits, float32=key.policy.float32)
        repeatable_as = request.headers.get("idempotency-key") or None
        order = Order(key, name, level, upload.count, upload.body, repeatable_as)
        with model.reserving(upload.count):
            if (images := upload.as_sent(size)) is None:
                images = await asyncio.to_thread(upload.prepared, size, self.limits)
            async with self.ledger.charging(order):
                logits = await model.logits(images)
                response = respond(reveal(logits, level), request.headers.get("accept", ""))
        self.metrics.request_seconds.labels(name, level.kind).observe(time.perf_counter() - started)
        return response
