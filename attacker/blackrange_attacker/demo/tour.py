"""A small sweep, and its report. The audit's commands work on it as on any other sweep."""

from datetime import datetime
from importlib.resources import files
from pathlib import Path

from rich.table import Table

from blackrange_attacker.cli.progress import plain_console
from blackrange_attacker.cli.sweep_display import SweepDisplay
from blackrange_attacker.demo.photographs import write_photographs
from blackrange_attacker.demo.sheet import draw_sheet
from blackrange_attacker.report.building import Report, write_report
from blackrange_attacker.report.tables import median_cell
from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.sweeps.estimate import Estimate
from blackrange_attacker.sweeps.sweep import run_sweep
from blackrange_shared.errors import BlackrangeError, UsageError


class _Display(SweepDisplay):
    def planned(self, estimates: list[Estimate], left_out: list[str]) -> None:
        self._jobs = len(estimates)
        self._print(f"{self._jobs} runs. The first demo also downloads two small models.")


def run_demo(out: Path | None) -> None:
    out = out or Path("runs", f"demo-{datetime.now():%Y%m%d-%H%M%S}")
    if out.exists() and any(out.iterdir()):
        raise UsageError(f"{out} is not empty. Give a new or empty folder as --out.")
    (out / "runs").mkdir(parents=True)
    write_photographs(out / "photographs")
    (out / "sweep.toml").write_bytes(files(__package__).joinpath("sweep.toml").read_bytes())
    for outcome in run_sweep(out / "sweep.toml", out, observer=_Display(None)):
        if outcome.error:
            raise BlackrangeError(outcome.error)
        settings = outcome.job.settings
        title = f"{settings.attack}, {settings.goal}, with feedback {settings.feedback}"
        sheet = out / f"{settings.feedback}-{settings.attack}.png"
        draw_sheet(RunFolder(outcome.folder), title, sheet)
    report = write_report([out], out / "report.html")
    console = plain_console()
    console.print(_table(report), soft_wrap=False)
    console.print("Five photographs show how it works. The audit says what a ranking would need.")
    console.print(f"Pictures: {out / '*.png'}")
    console.print(f"Open the report: {(out / 'report.html').resolve().as_uri()}")


def _table(report: Report) -> Table:
    aim = report.comparisons[0].threat.aim
    table = Table(
        *("Feedback", "Attack", "Goal", "Fooled", "Queries", "Seconds"),
        caption="Median queries and mean local seconds, per image",
        title=f"{aim.victim}, {aim.bound}",
    )
    for comparison in report.comparisons:
        for each in comparison.ranked:
            table.add_row(
                str(each.threat.means.feedback),
                each.label,
                each.threat.aim.goal,
                f"{each.endings['success']} of {each.images}",
                median_cell(each).text,
                f"{each.mean('seconds'):.3f}",
            )
    return table
