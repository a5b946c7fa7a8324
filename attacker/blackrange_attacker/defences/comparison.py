"""A sweep over defences, from the file to the table."""

from dataclasses import dataclass
from pathlib import Path

from blackrange_attacker.defences.table import defences_table
from blackrange_attacker.defences.traffic import Traffic, ordinary_traffic, require_comparable
from blackrange_attacker.sweeps.file import Sweep, read_sweep
from blackrange_attacker.sweeps.jobs import expand
from blackrange_attacker.sweeps.outcome import Outcome, SweepObserver
from blackrange_attacker.sweeps.sweep import opened
from blackrange_shared.files import write_atomically

TABLE_FILE = "defences.md"


@dataclass(frozen=True)
class DefenceComparison:
    table: str
    traffic: list[Traffic]
    outcomes: list[Outcome]


def compare_defences(
    sweep: Sweep | Path | str, out: Path | str, observer: SweepObserver | None = None
) -> DefenceComparison:
    """Send ordinary traffic, run the sweep, and write `out`/defences.md. The same call resumes."""
    sweep = sweep if isinstance(sweep, Sweep) else read_sweep(sweep)
    out, observer = Path(out), observer or SweepObserver()
    require_comparable(expand(sweep, out).jobs)
    with opened(sweep, out, (), observer) as ready:
        traffic = ordinary_traffic(ready.jobs, ready.stage, out, observer.setting_up)
        outcomes = ready.run()
    table = defences_table(traffic, outcomes)
    write_atomically(out / TABLE_FILE, table.encode())
    return DefenceComparison(table, traffic, outcomes)
