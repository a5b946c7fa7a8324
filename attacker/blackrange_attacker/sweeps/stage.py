"""What a sweep sets up before its runs: the scenario, the trained victims and the server."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import tomli_w
from pydantic import ValidationError

from blackrange_attacker.data.scenario import build_scenario
from blackrange_attacker.sweeps.file import Sweep, Table, scenario_folder
from blackrange_attacker.sweeps.jobs import Job
from blackrange_attacker.victim.access import Access
from blackrange_attacker.victim.local import LocalVictim, local_victim
from blackrange_shared.errors import BlackrangeError, UsageError, explain, suggest

_VICTIM = "victim:"


class Stage(Protocol):
    can_forget: bool

    def access(self, key: str | None) -> Access:
        """With the key of this name, or else the weakest that fits."""

    def forget_queries(self) -> None:
        """Clear the detectors, if `can_forget`."""


@dataclass
class _OutsideVictim:
    sweep: Sweep
    out: Path
    can_forget = False

    def access(self, key: str | None) -> Access:
        return _outside_access(self.sweep, self.out, key)

    def forget_queries(self) -> None:
        """That is for the victim's operator."""


class _OwnVictim(ExitStack):
    """Started when it is first needed, and again if it has died."""

    def __init__(self, config: Path, say: Callable[[str], None], *, embedded: bool) -> None:
        super().__init__()
        self.can_forget = embedded
        self._config, self._say = config, say
        self._victim: LocalVictim | None = None

    def access(self, key: str | None) -> Access:
        if self._victim is None or self._victim.process.poll() is not None:
            self._say("Starting the victim")
            if self._victim is not None and self._victim.process.returncode:
                log = self._config.with_name("victim.log")
                self._say(f"The last one died. Its log is {log.replace(log.with_stem('died'))}")
            starting = local_victim(self._config.parent, ["--config", str(self._config)])
            self._victim = self.enter_context(starting)
            # People pass a sweep's folder on.
            self.callback(self._victim.keys_file.unlink, missing_ok=True)
        return self._victim.access.model_copy(update={"key_name": key})

    def forget_queries(self) -> None:
        self.close()
        self._victim = None


@contextmanager
def staged(
    sweep: Sweep, jobs: Sequence[Job], out: Path, say: Callable[[str], None]
) -> Iterator[Stage]:
    if sweep.scenario is not None:
        say("Building the scenario")
        build_scenario(sweep.scenario.relative_to(sweep.base), scenario_folder(out))
    if not sweep.has_own_victim:
        yield _OutsideVictim(sweep, out)
        return
    if fixed := sorted(sweep.server.keys() & {"port", "metrics_port", "keys_file"}):
        raise UsageError(f"[server]: a sweep's own victim chooses its {fixed[0]}. Or give a url.")
    config = _server_config(sweep, jobs, out)
    for name, options in sweep.victims.items():
        say(f"Training the victim {name}")
        _train(name, options, sweep, out)
    folder = out / "server"
    folder.mkdir(exist_ok=True)
    (config_file := folder / "config.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    try:
        with _OwnVictim(config_file, say, embedded="redis" not in config) as victim:
            yield victim
    finally:
        if "redis" in config:  # its URL may hold a password
            config_file.unlink()


def _outside_access(sweep: Sweep, out: Path, key: str | None) -> Access:
    fields = dict(sweep.server)
    if fields.keys() & {"key", "referee_key"}:
        raise UsageError("[server]: keep secrets out of the file. Use keys_file or BLACKRANGE_KEY.")
    for name in fields.keys() & {"keys_file", "api"}:
        fields[name] = sweep.locate(str(fields[name]), out)
    if not fields.keys() & {"keys_file", "api"}:
        fields["key"] = os.environ.get("BLACKRANGE_KEY")
        fields["referee_key"] = os.environ.get("BLACKRANGE_REFEREE_KEY")
    try:
        return Access.model_validate(fields | {"key_name": key})
    except ValidationError as error:
        raise UsageError(f"[server]: {explain(error)}") from None


def _server_config(sweep: Sweep, jobs: Sequence[Job], out: Path) -> Table:
    listed = sweep.server.get("models", {})
    if not (isinstance(listed, dict) and all(isinstance(each, dict) for each in listed.values())):
        raise UsageError("[server]: each model is a table, as in [server.models.NAME].")
    named = [name for job in jobs for name in (job.settings.model, *job.settings.also_score)]
    models = {}
    for name in dict.fromkeys([*named, *listed]):
        entry = ({"source": _VICTIM + name} if name in sweep.victims else {}) | listed.get(name, {})
        if (source := str(entry.get("source"))).startswith(_VICTIM):
            if (trained := source.removeprefix(_VICTIM)) not in sweep.victims:
                raise UsageError(f"There is no {source}.{suggest(trained, sweep.victims)}")
            entry["source"] = f"trained:{_trained_folder(out, trained)}"
        models[name] = entry
    return sweep.server | {"base": str(sweep.base.resolve()), "models": models}


def _trained_folder(out: Path, name: str) -> Path:
    return out.resolve() / "victims" / name


def _train(name: str, options: Table, sweep: Sweep, out: Path) -> None:
    """In the server's own program, so that the attacker's never reads the victim's data."""
    data = sweep.locate(str(options.get("data", "scenario:victim")), out)
    command = [sys.executable, "-m", "blackrange_server", "train", str(data)]
    command += [f"--out={_trained_folder(out, name)}"]
    command += [_option(*item) for item in options.items() if item[0] != "data"]
    if status := subprocess.run(command).returncode:
        fault = UsageError if status == UsageError.exit_status else BlackrangeError
        raise fault(f"[victims.{name}] could not be trained.")


def _option(name: str, value: Any) -> str:
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name}={value}"
