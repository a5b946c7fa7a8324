"""A load balancer that cuts some answers off, at their first byte or near their last."""

import asyncio
import threading
from contextlib import suppress
from itertools import count


class Balancer:
    def __init__(self, ports, *, cut_every):
        """`ports` is a list that may change. A dead one is passed over."""
        self.ports, self.cut_every, self.cuts = ports, cut_every, 0
        self._turns, self._answers = count(), count(1)

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(ready)])
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    async def _serve(self, ready):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        await self._stopping.wait()
        server.close()

    async def _relay(self, requests, to_client):
        with suppress(OSError, asyncio.CancelledError):
            answers, to_replica = await self._connect()
            await asyncio.gather(
                self._pump(requests, to_replica, may_cut=False),
                self._pump(answers, to_client, may_cut=True),
            )
        to_client.close()

    async def _connect(self):
        turn = next(self._turns)
        with suppress(OSError):
            return await asyncio.open_connection("127.0.0.1", self.ports[turn % 2])
        return await asyncio.open_connection("127.0.0.1", self.ports[(turn + 1) % 2])

    async def _pump(self, source, sink, *, may_cut):
        try:
            while data := await source.read(1 << 18):
                is_answer = may_cut and data.startswith(b"HTTP/1.1 200")
                if is_answer and next(self._answers) % self.cut_every == 0:
                    self.cuts += 1
                    sink.write(data[: self.cuts % 2 * (len(data) - 5)])
                    break
                sink.write(data)
        finally:
            sink.close()
