"""`blackrange fetch`."""

from typing import Annotated

from typer import Argument


def fetch(models: Annotated[list[str], Argument(help="Names, as for --surrogate.")]) -> None:
    """Download surrogates, for an attacker that will have no internet."""
    from blackrange_shared.models.loading import load_classifier

    for name in models:
        print(f"{load_classifier(name).weights} is ready.")
