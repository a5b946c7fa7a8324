"""Where the ledger lives: a Redis server, or this process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff

from blackrange_shared.errors import UsageError

_SWEEP_SECONDS = 60


@asynccontextmanager
async def connect(url: str | None) -> AsyncIterator[Redis]:
    async with _embedded() if url is None else _remote(url) as redis:
        yield redis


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
    except ValueError as error:
        raise UsageError(f"Bad Redis URL: {error}") from None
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
