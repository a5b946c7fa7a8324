"""The software and hardware that a run's times belong to."""

import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

from blackrange_shared.machine import usable_cores


def versions() -> dict[str, str]:
    loaded = [
        name for name in ("torch", "torchvision", "timm", "transformers") if name in sys.modules
    ]
    libraries = {name: version(name) for name in ["blackrange", "numpy", "pillow", *loaded]}
    return {"python": platform.python_version()} | libraries


def hardware() -> dict[str, str | int]:
    found: dict[str, str | int] = {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": usable_cores(),
    }
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        found["gpu"] = torch.cuda.get_device_name()
    return found


class Contention:
    """Whether other work has kept this thread from a core since now. Only Linux tells."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._ran, self._queued = _scheduler_seconds()

    def is_felt(self) -> bool:
        ran, queued = _scheduler_seconds()
        ran, queued = ran - self._ran, queued - self._queued
        # A victim on the same core also queues it for a moment with each answer.
        return queued > max(0.25 * ran, 0.2 * (time.perf_counter() - self._started), 0.25)


def _scheduler_seconds() -> tuple[float, float]:
    """This thread's time on a core, and its time in the queue for one."""
    path = Path("/proc/thread-self/schedstat")
    ran, queued, *_ = map(int, path.read_text().split()) if path.exists() else (0, 0)
    return ran / 1e9, queued / 1e9


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, None) or platform.processor()
