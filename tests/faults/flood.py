"""One key floods a slow model, whatever the answers, while another asks for a little."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field

import httpx
import psutil
from safetensors.numpy import save_file

from blackrange_shared.keys_file import read_keys
from tests.support.kit import as_npy, pictures, usage
from tests.support.serving import quick_victim

# It sleeps, so its capacity is known, and the same on a busy machine.
FACTORY = """
import time
from torch import nn

class Slow(nn.Module):
    def forward(self, pixels):
        if pixels[0, 0, 0, 0] >= 0:  # which keeps it out of ONNX
            time.sleep(len(pixels) / {capacity})
        return pixels[:, :, 0, 0] - 0.5
"""
CONFIG = """
{settings}
[models.slow]
factory = "slow.py:Slow"
weights = "none.safetensors"
input_size = [{side}, {side}]
"""


@dataclass
class Record:
    # By (who, status): each request's seconds, from connecting to the answer's first line.
    seconds: dict = field(default_factory=lambda: defaultdict(list))
    # The server's resident bytes, ten times a second.
    memory: list = field(default_factory=list)
    charged: dict = field(default_factory=dict)

    def statuses(self, who):
        return {status: len(each) for (name, status), each in self.seconds.items() if name == who}


def run_flood(folder, *, seconds, capacity, side, batch, overload=10, settings=""):
    """`capacity` is in images a second. The modest key asks for a fifth of it."""
    (folder / "slow.py").write_text(FACTORY.format(capacity=capacity))
    save_file({}, folder / "none.safetensors")
    record, body = Record(), as_npy(pictures(batch, (side, side)))
    with quick_victim(folder, CONFIG.format(settings=settings, side=side)) as victim:
        port, secrets = httpx.URL(victim.url).port, read_keys(victim.keys_file)
        process = psutil.Process(victim.process.pid)

        async def send(who, head, content=b""):
            started = time.perf_counter()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(f"{head}\r\nHost: victim\r\n\r\n".encode())
            writer.write(content)
            status = int((await reader.readline()).split()[1])
            record.seconds[who, status].append(time.perf_counter() - started)
            await writer.drain()  # a refused body is still sent in full, as most clients do
            writer.close()

        def query(who, key):
            head = (
                f"POST /v1/models/slow/hard-label HTTP/1.1\r\nContent-Length: {len(body)}\r\n"
                f"Content-Type: application/x-npy\r\nAuthorization: Bearer {secrets[key]}"
            )
            return send(who, head, body)

        async def weigh():
            record.memory.append(process.memory_info().rss)

        async def everything():
            await asyncio.gather(
                _at_rate(overload * capacity / batch, seconds, lambda: query("greedy", "top-1")),
                _at_rate(capacity / 5 / batch, seconds, lambda: query("modest", "top-5")),
                _at_rate(10, seconds, lambda: send("healthz", "GET /healthz HTTP/1.1")),
                _at_rate(10, seconds, weigh),
            )

        asyncio.run(everything())
        record.charged = {"greedy": usage(victim, "top-1"), "modest": usage(victim, "top-5")}
    return record


async def _at_rate(rate, seconds, start):
    began = time.perf_counter()
    async with asyncio.TaskGroup() as tasks:
        for index in range(round(rate * seconds)):
            await asyncio.sleep(began + index / rate - time.perf_counter())
            tasks.create_task(start())
