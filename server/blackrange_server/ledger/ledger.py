"""Charging queries to keys. No answer leaves the server without a charge."""

import hashlib
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import xxhash
from redis.asyncio import Redis
from redis.exceptions import RedisError

from blackrange_server.keys import Key
from blackrange_server.refusal import Refusal
from blackrange_shared.feedback import Level
from blackrange_shared.wire import ProblemType

RECEIPT_SECONDS = 600
MOST_ATTEMPTS = 32
# Without an Idempotency-Key, a receipt serves only a refund or a retry of the Redis call.
_OWN_RECEIPT_SECONDS = 120
_SERIES = "queries "

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """One request for answers."""

    key: Key
    model: str
    level: Level
    images: int
    body: bytes
    idempotency_key: str | None = None


class Ledger:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._script = redis.register_script(files(__package__).joinpath("ledger.lua").read_text())
        self._hash_seed: int | None = None

    @asynccontextmanager
    async def charging(self, order: Order) -> AsyncIterator[None]:
        """Charge the order, or refuse it. If the block fails, the charge is refunded."""
        policy = order.key.policy
        if policy.burst is not None and order.images > policy.burst:
            detail = f"This key may send {policy.burst} images at once, not {order.images}."
            raise Refusal(ProblemType.TOO_LARGE, detail)
        attempt = secrets.token_hex(12)
        receipt = hashlib.sha256((order.idempotency_key or attempt).encode()).hexdigest()[:32]
        names = [_account(order.key), f"blackrange:{{{order.key.name}}}:receipt:{receipt}"]
        arguments: list[str | float] = [
            attempt,
            await self._fingerprint(order),
            f"{_SERIES}{order.level.kind} {order.model}",
            order.images,
            RECEIPT_SECONDS if order.idempotency_key else _OWN_RECEIPT_SECONDS,
            *(
                "" if limit is None else limit
                for limit in (policy.quota, policy.rate, policy.burst)
            ),
            MOST_ATTEMPTS,
        ]
        _raise_if_refused(order, await _reach(self._script(names, ["charge", *arguments])))
        try:
            yield
        except Exception:
            with suppress(Refusal):
                await _reach(self._script(names, ["refund", *arguments]))
            raise

    async def total(self, key: Key) -> int:
        return int(await _reach(self._redis.hget(_account(key), "total")) or 0)

    async def counts(self, key: Key) -> dict[tuple[str, str], int]:
        """Images answered, by model and kind of feedback."""
        counts = {}
        for field, count in (await _reach(self._redis.hgetall(_account(key)))).items():
            if (name := field.decode()).startswith(_SERIES):
                _, kind, model = name.split(" ")
                counts[model, kind] = int(count)
        return counts

    async def ping(self) -> None:
        await _reach(self._redis.ping())

    async def _fingerprint(self, order: Order) -> str:
        if order.idempotency_key is None:
            return "unrepeatable"
        if self._hash_seed is None:
            # A repeat is free, so a client must not be able to make two bodies collide. The seed
            # is secret, and all replicas share it.
            name = "blackrange:hash-seed"
            await _reach(self._redis.set(name, secrets.randbits(64), nx=True))
            self._hash_seed = int(await _reach(self._redis.get(name)))
        return (
            f"{xxhash.xxh3_128_hexdigest(order.body, self._hash_seed)} {order.level} {order.model}"
        )


def _account(key: Key) -> str:
    # The braces keep a key's account and receipts in one slot of a Redis cluster.
    return f"blackrange:{{{key.name}}}:account"


async def _reach(call: Awaitable[Any]) -> Any:
    try:
        return await call
    except RedisError as error:
        log.warning("Redis did not answer: %s", error)
        detail = "Queries cannot be counted at present, so none is answered."
        raise Refusal(ProblemType.LEDGER_UNAVAILABLE, detail, retry_after=1) from error


def _raise_if_refused(order: Order, verdict: list[bytes]) -> None:
    policy = order.key.policy
    match verdict:
        case [b"conflict"]:
            detail = "This Idempotency-Key was used for another body, endpoint or model."
            raise Refusal(ProblemType.IDEMPOTENCY_CONFLICT, detail)
        case [b"worn"]:
            detail = f"This Idempotency-Key has been answered {MOST_ATTEMPTS} times already."
            raise Refusal(ProblemType.IDEMPOTENCY_CONFLICT, detail)
        case [b"quota", left]:
            detail = (
                f"This key has {float(left):.0f} of its {policy.quota} queries left, "
                f"and the request needs {order.images}."
            )
            raise Refusal(ProblemType.QUOTA_SPENT, detail)
        case [b"rate", wait]:
            detail = f"This key may send {policy.rate:g} images a second."
            raise Refusal(ProblemType.RATE_LIMITED, detail, retry_after=float(wait))
