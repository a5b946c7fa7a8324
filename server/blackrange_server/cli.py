"""`blackrange-server`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from blackrange_shared.errors import UsageError, suggest
from blackrange_shared.program import VersionOption, run_program

app = typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None)
keys = typer.Typer(help="Manage keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")

ConfigOption = Annotated[Path | None, Option(help="A TOML file. Options replace its values.")]
KeysFileOption = Annotated[
    Path | None, Option(help="The secrets, written on first start.  [default: keys.json]")
]


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    config: ConfigOption = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A timm name, torchvision:NAME/WEIGHTS or hf:REPO, or ALIAS=any of these or "
            "file:PATH.py:FUNCTION. Repeat it to serve several.  "
            "[default: mobilenetv3_small_100.lamb_in1k]",
        ),
    ] = None,
    host: Annotated[str | None, Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="0 takes a free one.  [default: 8000]")] = None,
    metrics_host: Annotated[str | None, Option(help="[default: 127.0.0.1]")] = None,
    metrics_port: Annotated[int | None, Option(help="[default: 9464]")] = None,
    redis: Annotated[
        str | None,
        Option(envvar="BLACKRANGE_REDIS", help="redis://HOST:PORT  [default: an embedded ledger]"),
    ] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="[default: auto]")] = None,
    keys_file: KeysFileOption = None,
    version: VersionOption = False,
) -> None:
    """Serve image classifiers behind keys, rate limits and exact query accounting."""
    if context.invoked_subcommand is not None:
        if config or keys_file:
            raise UsageError("Put --config and --keys-file after the subcommand.")
        return
    from blackrange_server.config import load_config
    from blackrange_server.serve import serve

    aliases = (name.partition("=") for name in model or ())
    options = {
        "models": {alias: {"source": source} if source else {} for alias, _, source in aliases}
        or None,
        "host": host,
        "port": port,
        "metrics_host": metrics_host,
        "metrics_port": metrics_port,
        "redis": redis,
        "device": device,
        "keys_file": keys_file,
    }
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    serve(load_config(config, options))


@keys.command()
def export(
    names: Annotated[list[str], Argument(help="The keys to hand over.")],
    out: Annotated[Path, Option(help="The keys file to write.")],
    config: ConfigOption = None,
    keys_file: KeysFileOption = None,
) -> None:
    """Write a keys file that holds only these keys, for an attacker."""
    from blackrange_server.config import load_config
    from blackrange_server.keys import ensure_secrets
    from blackrange_shared.keys_file import write_keys

    settings = load_config(config, {"keys_file": keys_file})
    if out.resolve() == settings.keys_file.resolve():
        raise UsageError("--out is the server's own keys file, whose other keys would be lost.")
    for name in names:
        if name not in settings.keys:
            raise UsageError(f"There is no key {name!r}.{suggest(name, settings.keys)}")
    secrets = ensure_secrets(settings.keys_file, settings.keys)
    write_keys(out, {name: secrets[name] for name in names})


def main() -> None:
    run_program(app)
