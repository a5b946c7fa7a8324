"""The software and hardware that a run's times belong to."""

import platform
import sys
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


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, None) or platform.processor()
