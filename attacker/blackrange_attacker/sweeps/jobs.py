"""Crosses a sweep's lists into jobs. A mistake in any of them is refused before the first runs."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

import xxhash
from pydantic import ValidationError

from blackrange_attacker.attacks.definition import Conditions
from blackrange_attacker.attacks.registry import find_attack
from blackrange_attacker.runs.intent import Intent, resolve
from blackrange_attacker.runs.records import Origin
from blackrange_attacker.runs.settings import AUTO, PATHS, Settings
from blackrange_attacker.sweeps.file import Sweep, Table
from blackrange_shared.errors import UsageError, explain

MOST_JOBS = 10_000
# One value of these is a list already, so it takes a list of lists to cross them.
_LISTS = ("surrogates", "also_score", "adapt")
_LOCAL_MODEL = re.compile(r"(?P<source>file:|trained:)(?P<path>.+?)(?P<function>:\w+)?")


@dataclass(frozen=True)
class Job:
    # Of its folder. It stays the same when other runs are added, or the sweep is moved.
    name: str
    settings: Settings
    intent: Intent
    origin: Origin

    @property
    def key(self) -> str | None:
        return self.origin.key


@dataclass(frozen=True)
class Expansion:
    jobs: list[Job]
    # Crossings that an attack cannot do.
    left_out: list[str]


def expand(sweep: Sweep, out: Path) -> Expansion:
    origin = Origin(
        file=str(sweep.file) if sweep.file else None,
        out=str(out.resolve()),
        options=list(sweep.options),
        title=sweep.title,
    )
    jobs: dict[str, Job] = {}
    left_out: dict[str, None] = {}
    for number, table in enumerate(sweep.runs, 1):
        try:
            crossed = [
                (written, _settings(written, sweep, out))
                for written in _crossings(sweep.defaults | table, MOST_JOBS - len(jobs))
            ]
            suitable = [(written, each) for written, each in crossed if _is_suitable(each)]
            # With none suitable, resolving the first says why.
            for written, settings in suitable or crossed:
                job = _job(written, settings, origin)
                jobs.setdefault(job.name, job)
        except UsageError as error:
            raise UsageError(f"[[runs]] number {number}: {error}") from None
        for _, each in crossed:
            if not _is_suitable(each):
                feedback = f", with {each.feedback}" if each.feedback else ""
                left_out[f"{each.attack}, {each.goal} under {each.norm}{feedback}"] = None
    return Expansion(list(jobs.values()), list(left_out))


def _located(model: str, sweep: Sweep, out: Path) -> str:
    """A model's name, with any path in it made absolute."""
    if not (match := _LOCAL_MODEL.fullmatch(model)):
        return model
    return f"{match['source']}{sweep.locate(match['path'], out)}{match['function'] or ''}"


def local_path(model: str) -> Path | None:
    """The file or folder behind a model's name, unless it comes from a hub."""
    return Path(match["path"]) if (match := _LOCAL_MODEL.fullmatch(model)) else None


def _crossings(table: Table, most: int) -> Iterator[Table]:
    options = {name: _options(name, value) for name, value in table.items()}
    if math.prod(map(len, options.values())) > most:
        raise UsageError(f"A sweep holds at most {MOST_JOBS:,} runs.")
    for values in product(*options.values()):
        # TOML has no null, so `false` takes a default back.
        yield {
            name: value
            for name, value in zip(options, values, strict=True)
            if value is not False and value is not None
        }


def _options(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        return [[value] if name in _LISTS and isinstance(value, str) else value]
    if name in _LISTS and all(isinstance(each, str) for each in value):
        return [value]
    if not value:
        raise UsageError(f"{name} is an empty list, which leaves no run.")
    return list(value)


def _settings(written: Table, sweep: Sweep, out: Path) -> Settings:
    fields = {name: value for name, value in written.items() if name != "key"}
    if not isinstance(written.get("key", ""), str):
        raise UsageError("key is the name of a key.")
    if isinstance(parameters := fields.get("parameters"), dict):
        fields["parameters"] = dict(_flattened(parameters))
    try:
        settings = Settings(**fields)
    except ValidationError as error:
        hint = "" if "images" in fields else ". Or give --images."
        raise UsageError(explain(error) + hint) from None

    paths = {name: sweep.locate(fields[name], out) for name in PATHS if name in fields}
    surrogates = tuple(_located(name, sweep, out) for name in settings.surrogates)
    return settings.model_copy(update=paths | {"surrogates": surrogates})


def _flattened(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `learn.queries` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name.replace("-", "_"), value


def _is_suitable(settings: Settings) -> bool:
    if settings.attack == AUTO:
        return True
    attack = find_attack(settings.attack)
    return attack.suits(settings.goal, settings.norm, settings.feedback or attack.feedback)


def _job(written: Table, settings: Settings, origin: Origin) -> Job:
    def no_feedback() -> NoReturn:
        raise UsageError("In a sweep, auto needs a feedback.")

    intent = resolve(settings, no_feedback)
    attack, key = intent.attack, written.get("key")
    intent.method(Conditions(settings.goal, settings.norm, intent.feedback, True))

    # What the attack cannot use is dropped, so that crossing it gives one run and not several.
    unused: Table = {
        "queries": intent.budget.queries and settings.queries,
        "iterations": intent.budget.iterations and settings.iterations,
    }
    if not attack.uses_surrogates:
        unused |= {"surrogates": settings.surrogates if settings.learn else ()}
    if settings.attack != AUTO:
        settings = settings.model_copy(update=unused)
    identity = settings.model_dump(mode="json", exclude_defaults=True) | {"key": key}
    if settings.surrogates:
        identity["surrogates"] = written["surrogates"]
    identity |= {name: str(written[name]) for name in PATHS if name in written}
    digest = xxhash.xxh3_64_hexdigest(json.dumps(identity, sort_keys=True).encode())

    data = settings.data.name if settings.data else None
    words = [settings.name or settings.attack, settings.learn, data, settings.model]
    readable = "-".join(filter(None, [*words, key or str(intent.feedback)]))
    slug = re.sub(r"[^\w.+]+", "-", readable, flags=re.ASCII).strip("-.")[:120]
    return Job(f"{slug}-{digest[:8]}", settings, intent, origin.model_copy(update={"key": key}))
