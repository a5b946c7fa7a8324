"""`blackrange verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from blackrange_attacker.cli.options import (
    Api,
    Key,
    KeysFile,
    RefereeKey,
    Url,
    access_from,
)
from blackrange_shared.errors import BlackrangeError


def verify(
    context: Context,
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder.")],
    url: Url = None,
    api: Api = None,
    keys_file: KeysFile = None,
    key: Key = None,
    referee_key: RefereeKey = None,
) -> None:
    """Check a run's successes again, from its saved pictures."""
    options = dict(locals())

    from blackrange_attacker.runs.verify import verify_run

    verification = verify_run(folder, access_from(context, options))
    for name, fault in verification.faults.items():
        print(f"{name}: {fault}")
    if verification.faults:
        faults, successes = len(verification.faults), verification.successes
        raise BlackrangeError(f"{faults} of {successes} successes do not hold.")
    print(f"All {verification.successes} successes hold.")
