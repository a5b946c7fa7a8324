"""`blackrange demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def demo(
    out: Annotated[Path | None, Option(help="[default: a new folder under runs/]")] = None,
) -> None:
    """Start a victim, attack it under each kind of feedback, and write a report."""
    from blackrange_attacker.demo.tour import run_demo

    run_demo(out)
