"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigOption = Annotated[Path | None, Option(help="A TOML file. Options replace its values.")]
KeysFileOption = Annotated[
    Path | None, Option(help="The secrets, written on first start.  [default: keys.json]")
]
RedisOption = Annotated[
    str | None,
    Option(envvar="BLACKRANGE_REDIS", help="redis://HOST:PORT  [default: an embedded ledger]"),
]
