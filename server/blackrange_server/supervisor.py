"""Several worker processes on one socket. One that dies is replaced."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import Callable
from multiprocessing.connection import Connection

from blackrange_server.config import Config
from blackrange_server.keys.keyring import Keyring
from blackrange_server.ledger.connection import connect
from blackrange_server.ledger.ledger import Ledger
from blackrange_server.logs import start_logging
from blackrange_server.metrics import Metrics
from blackrange_server.worker import STOP_SIGNALS, run_loop, work
from blackrange_shared.errors import BlackrangeError

_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


async def supervise(config: Config, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until a signal to stop, which each worker is passed, or until one fails its first start."""
    stopping, started = asyncio.Event(), 0

    def count_start() -> None:
        nonlocal started
        if (started := started + 1) == config.workers:
            on_ready()

    for each in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(each, stopping.set)
    stop = asyncio.create_task(stopping.wait())
    keepers = [
        asyncio.create_task(_keep_running(config, listener, count_start))
        for _ in range(config.workers)
    ]
    done, _ = await asyncio.wait([stop, *keepers], return_when=asyncio.FIRST_COMPLETED)
    listener.close()
    for task in (stop, *keepers):
        task.cancel()
    await asyncio.wait(keepers)
    for task in done:
        task.result()


async def _keep_running(
    config: Config, listener: socket.socket, on_ready: Callable[[], None]
) -> None:
    context = multiprocessing.get_context("spawn")
    has_served = False
    while True:
        ours, theirs = context.Pipe()
        process = context.Process(target=_main, args=(config, listener, theirs))
        process.start()
        theirs.close()
        try:
            await _readable(ours.fileno())
            try:
                failure = ours.recv()
            except EOFError:
                failure = BlackrangeError("A worker died while it was starting.")
            if failure and not has_served:
                raise failure
            if failure:
                log.error("A new worker could not start", extra={"cause": str(failure)})
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            has_served = True
            log.info("A worker is ready", extra={"pid": process.pid})
            on_ready()
            await _readable(process.sentinel)
        finally:
            process.terminate()
            await _readable(process.sentinel)
            process.join()
            ours.close()
        log.error("A worker ended", extra={"pid": process.pid, "status": process.exitcode})


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


def _main(config: Config, listener: socket.socket, supervisor: Connection) -> None:
    # Ctrl-C then reaches the supervisor alone, which tells each worker once.
    os.setpgid(0, 0)
    start_logging(config.log_format)
    try:
        run_loop(_work(config, listener, supervisor))
    except BlackrangeError as error:
        supervisor.send(error)


async def _work(config: Config, listener: socket.socket, supervisor: Connection) -> None:
    async def stop_when_orphaned() -> None:
        await _readable(supervisor.fileno())
        signal.raise_signal(signal.SIGTERM)

    watcher = asyncio.create_task(stop_when_orphaned())
    async with connect(config.redis) as redis:
        keyring = Keyring(config.keys_file, config.keys)
        await work(
            config, listener, Ledger(redis), keyring, Metrics(), lambda: supervisor.send(None)
        )
    watcher.cancel()
