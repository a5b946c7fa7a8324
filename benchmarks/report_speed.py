"""How long a report of 100 runs × 1,000 images takes to build and to open.

    python -m benchmarks.report_speed

The results are made up, with the curves and checkpoints that real ones carry.
"""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.common import print_hardware, print_table
from tests.support.kit import pictures, write_pictures
from tests.support.made_up_runs import made_up, spread

RUNS, IMAGES = 100, 1000
_ATTACKS = {
    "none": ["mi-fgsm", "midi-fgsm", "logit", "glimpse"],
    "hard-label": ["rays", "adba", "signflip", "hopskipjump"],
    "top-1": ["square", "signhunter", "nes", "bandits"],
    "full-vector": ["square", "signhunter", "nes", "bandits"],
}


def usual() -> Iterator[dict[str, Any]]:
    for victim, feedback in product(range(RUNS), _ATTACKS):
        for attack in _ATTACKS[feedback]:
            yield {"attack": attack, "feedback": feedback, "model": f"victim-{victim}"}


LAYOUTS = {
    "25 threat models of 4 attacks": usual(),
    "1 threat model of 100 attacks": ({"attack": "rays", "name": f"n{n}"} for n in range(RUNS)),
    "100 threat models of 1 attack": ({"attack": "rays", "model": f"m{n}"} for n in range(RUNS)),
}


def write_runs(folder: Path, layout: Iterator[dict[str, Any]]) -> None:
    shelves = [folder.parent / shelf for shelf in ("originals", "adversarial")]
    for shelf in shelves:
        for picture in list(
            write_pictures(shelf, pictures(24, (224, 224), len(shelf.name))).iterdir()
        ):
            picture.rename(picture.with_name(f"0{picture.name}"))
    for number, settings in enumerate(islice(layout, RUNS)):
        budget = {"seconds": 8} if settings.get("feedback") == "none" else {"queries": 1000}
        costs = spread(200 + 5 * number, IMAGES, number)
        run = made_up(
            folder / str(number), costs=costs, pace=0.02, history=40, **budget, **settings
        )
        for shelf in shelves:
            (run / shelf.name).symlink_to(shelf)


def seconds_to_open(page: Path) -> float:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise(requestAnimationFrame)")
        return time.perf_counter() - started


def measure(layout: Iterator[dict[str, Any]]) -> list[str]:
    with TemporaryDirectory() as scratch:
        folder, page = Path(scratch, "runs"), Path(scratch, "report.html")
        write_runs(folder, layout)
        command = [Path(sys.executable).with_name("blackrange"), "report", folder, "--out", page]
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        size = page.stat().st_size / 1e6
        return [f"{wall:.1f}", f"{cpu:.1f}", f"{size:.1f}", f"{seconds_to_open(page):.2f}"]


if __name__ == "__main__":
    print_hardware()
    print_table(
        ["Runs", "Build (s)", "CPU (s)", "Page (MB)", "Open (s)"],
        ([name, *measure(layout)] for name, layout in LAYOUTS.items()),
    )
