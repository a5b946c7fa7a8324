"""Where the ledger lives: a Redis server, or this process."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff
from redis.exceptions import RedisError

from blackrange_shared.errors import UsageError

_SWEEP_SECONDS = 60
_DURABLE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}

log = logging.getLogger(__name__)


@asynccontextmanager
async def connect(url: str | None) -> AsyncIterator[Redis]:
    async with _embedded() if url is None else _remote(url) as redis:
        yield redis


async def warn_unless_durable(redis: Redis) -> None:
    with suppress(RedisError):  # a managed Redis may not tell
        actual = await redis.config_get(*_DURABLE)
        if wanted := [
            f"{name} {value}" for name, value in _DURABLE.items() if actual.get(name) != value
        ]:
            log.warning("Redis can lose charges. For an exact ledger, set: %s", ", ".join(wanted))


def _remote(url: str) -> Redis:
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=64,
            timeout=2,
            socket_timeout=2,
            socket_connect_timeout=2,
            # Enough to replace a dead connection. The script is safe to run twice.
            retry=Retry(ConstantBackoff(0.02), retries=1),
        )
    except ValueError:  # its message can quote the password
        raise UsageError(
            "The Redis URL must look like redis://[:PASSWORD@]HOST:PORT[/DB], "
            "with the password percent-encoded."
        ) from None
    return Redis.from_pool(pool)


@asynccontextmanager
async def _embedded() -> AsyncIterator[Redis]:
    from fakeredis import FakeAsyncRedis, FakeServer

    async def sweep() -> None:
        # fakeredis drops expired keys only when it is made to look at them.
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            await redis.dbsize()

    async with FakeAsyncRedis(server=FakeServer(), max_connections=1 << 20) as redis:
        sweeper = asyncio.create_task(sweep())
        try:
            yield redis
        finally:
            sweeper.cancel()
