"""`blackrange defences`."""

from blackrange_attacker.cli.sweep import Images, Labels, SweepFile, SweepOut
from blackrange_shared.errors import BlackrangeError


def defences(file: SweepFile, out: SweepOut, images: Images = None, labels: Labels = None) -> None:
    """Run a sweep over defences, and tabulate their cost to users and to attackers."""
    from blackrange_attacker.cli.sweep_display import SweepDisplay
    from blackrange_attacker.defences.comparison import TABLE_FILE, compare_defences
    from blackrange_attacker.sweeps.file import read_sweep

    described = read_sweep(file, images, labels)
    comparison = compare_defences(described, out, SweepDisplay(described.title))
    print(f"\n{comparison.table}\nThe table is in {out / TABLE_FILE}.")
    if failed := sum(outcome.error is not None for outcome in comparison.outcomes):
        raise BlackrangeError(f"{failed} runs failed. The same command tries them again.")
