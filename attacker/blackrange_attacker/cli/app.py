"""The commands."""

import signal

import typer

from blackrange_attacker.cli.attack import attack
from blackrange_attacker.cli.attacks import attacks
from blackrange_attacker.cli.defences import defences
from blackrange_attacker.cli.demo import demo
from blackrange_attacker.cli.fetch import fetch
from blackrange_attacker.cli.report import report
from blackrange_attacker.cli.scenario import scenario
from blackrange_attacker.cli.sweep import sweep
from blackrange_attacker.cli.verify import verify
from blackrange_shared.program import VersionOption, run_program

app = typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None, no_args_is_help=True)
for command in (demo, attack, attacks, sweep, report, defences, scenario, verify, fetch):
    app.command()(command)


@app.callback()
def blackrange(version: VersionOption = False) -> None:
    """Black-box attacks on image classifiers that you own or are authorised to test."""


def main() -> None:
    # `docker stop` should end a run as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_program(app)
