"""Puts the victim together from its config, and runs it until it is told to stop."""

import asyncio
import ipaddress
import logging
import socket
from contextlib import AsyncExitStack, suppress

import uvicorn
from prometheus_client import disable_created_metrics, start_http_server

from blackrange_server.api.app import create_app
from blackrange_server.api.service import Service
from blackrange_server.config import Config
from blackrange_server.keys import Keyring, ensure_secrets
from blackrange_server.ledger.connection import connect
from blackrange_server.ledger.ledger import Ledger
from blackrange_server.metrics import LedgerCollector, Metrics
from blackrange_server.refusal import Refusal
from blackrange_server.runtime.batcher import Batcher
from blackrange_server.runtime.loading import load_model
from blackrange_shared.errors import BlackrangeError, UsageError
from blackrange_shared.machine import keep_freed_memory

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    keep_freed_memory()
    # Bound first, so that a busy port is reported before any download.
    with _bind(config.host, config.port) as listener:
        address = listener.getsockname()[0]
        if config.redis is None and not ipaddress.ip_address(address).is_loopback:
            raise UsageError(
                f"Serving on {config.host} needs --redis. The embedded ledger forgets every count "
                "when the process ends, so it is for loopback only."
            )
        loop_factory = uvicorn.Config("").get_loop_factory()
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            runner.run(_serve(config, listener))


async def _serve(config: Config, listener: socket.socket) -> None:
    keyring = Keyring(config.policies(), ensure_secrets(config.keys_file, config.keys))
    metrics = Metrics()
    async with AsyncExitStack() as stack:
        ledger = Ledger(await stack.enter_async_context(connect(config.redis)))
        with suppress(Refusal):  # it logs the cause, and Redis may yet come up
            await ledger.ping()
        disable_created_metrics()
        try:
            exporter, _ = start_http_server(
                config.metrics_port, config.metrics_host, metrics.registry
            )
        except OSError as error:
            raise _cannot_listen(config.metrics_host, config.metrics_port, error) from None

        models = {}
        floats = any(key.policy.float32 for key in keyring.keys)
        for name, model in config.models.items():
            details, runtime = load_model(name, model.source or name, config.device, floats=floats)
            models[name] = Batcher(details, runtime, metrics.for_model(name), config.queue)
            stack.callback(models[name].close)
            log.info("Loaded %s (%s)", name, runtime.describe())
        metrics.registry.register(LedgerCollector(ledger, keyring.keys, list(models)))

        app = create_app(Service(keyring, ledger, models, metrics, config.limits))
        settings = uvicorn.Config(
            app, log_level="warning", lifespan="off", timeout_keep_alive=75, server_header=False
        )
        listener.listen(settings.backlog)
        log.info("Keys are in %s", config.keys_file)
        log.info(
            "The ledger is %s", "in Redis" if config.redis else "embedded: a restart resets it"
        )
        log.info("Metrics on %s/metrics", _url(exporter.socket))
        log.info("Serving on %s", _url(listener))
        await uvicorn.Server(settings).serve([listener])


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    return listener


def _cannot_listen(host: str, port: int, error: OSError) -> BlackrangeError:
    return BlackrangeError(
        f"Cannot listen on {host}:{port}: {error.strerror}. See --port and --metrics-port."
    )


def _url(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
