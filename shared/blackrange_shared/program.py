"""How both programs start and end."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from blackrange_shared.errors import BlackrangeError


def run_program(app: Callable[[], object]) -> None:
    """Run a command line, turning expected failures into a message and an exit status."""
    try:
        app()
    except (BlackrangeError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, BlackrangeError) else 1)
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: {error}. Install blackrange with its `server`, `attacker` or `all` extra."
        )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"blackrange {version('blackrange')}")
        raise typer.Exit


VersionOption = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
]
