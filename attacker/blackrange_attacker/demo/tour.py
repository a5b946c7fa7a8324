"""One attack under each kind of feedback, on the same photographs."""

from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.table import Table

from blackrange_attacker.cli.progress import ProgressDisplay, plain_console
from blackrange_attacker.cli.summary import show_median
from blackrange_attacker.demo.photographs import write_photographs
from blackrange_attacker.demo.sheet import draw_sheet
from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.run import run_attack
from blackrange_attacker.runs.settings import Settings
from blackrange_attacker.victim.local import local_victim
from blackrange_shared.errors import UsageError
from blackrange_shared.feedback import HARD_LABEL

_VICTIM = "mobilenetv3_small_100.lamb_in1k"
_EPS = "16/255"
_SURROGATES = ["resnet18.a1_in1k"]
_STOPS: list[dict[str, Any]] = [
    {"attack": "glimpse", "feedback": "none", "surrogates": _SURROGATES, "iterations": 40},
    {"attack": "rays", "feedback": "hard-label", "queries": 1000},
    {"attack": "squeeze", "feedback": "top-1", "targeted": True, "queries": 3000},
    {"attack": "square", "feedback": "full-vector", "queries": 1000},
    {
        "attack": "hybrid-square",
        "feedback": "full-vector",
        "targeted": True,
        "surrogates": _SURROGATES,
        "parameters": {"transfer": "glimpse"},
        "iterations": 100,
        "queries": 1500,
    },
]


def run_demo(out: Path | None) -> None:
    out = out or Path("runs", f"demo-{datetime.now():%Y%m%d-%H%M%S}")
    if out.exists() and any(out.iterdir()):
        raise UsageError(f"{out} is not empty. Give a new or empty folder as --out.")
    console = plain_console()
    write_photographs(out / "photographs")
    table = Table(
        *("Feedback", "Attack", "Goal", "Fooled", "Queries", "Seconds"),
        caption="Median queries and mean local seconds, per image",
        title=f"{_VICTIM}, ε = {_EPS}",
    )
    console.print(f"Starting a victim that serves {_VICTIM}. The first start downloads it.")
    with (
        TemporaryDirectory() as secrets,
        local_victim(Path(secrets), ["--model", _VICTIM]) as victim,
    ):
        with victim.access.connect() as connection:
            model = victim.access.attacker(connection, HARD_LABEL, _VICTIM).details(_VICTIM)
        for stop in _STOPS:
            settings = Settings(model=_VICTIM, images=out / "photographs", eps=_EPS, **stop)
            title = f"{settings.attack}, {settings.goal}, with feedback {settings.feedback}"
            console.print(f"Running {title}")
            name = f"{settings.feedback}-{settings.attack}"
            with ProgressDisplay(settings, quiet=True) as display:
                run = run_attack(settings, victim.access, out / name, display)
            draw_sheet(RunFolder(out / name), model, title, out / f"{name}.png")
            assert run.summary is not None
            table.add_row(
                str(settings.feedback),
                settings.attack,
                settings.goal,
                f"{run.summary.success.successes} of {run.summary.success.of}",
                "-" if run.summary.transfer else show_median(run, run.summary),
                f"{run.summary.mean_local_seconds:.3f}",
            )
    console.print(table, soft_wrap=False)
    console.print("Five photographs show how it works, and are too few to rank attacks.")
    console.print(f"Look at the pictures: {out / '*.png'}")
