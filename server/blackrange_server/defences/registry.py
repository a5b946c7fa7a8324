"""Defences by name, as a config writes them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, ValidationError

from blackrange_server.defences.aaa import Aaa
from blackrange_server.defences.base import Defence
from blackrange_server.defences.bit_depth import BitDepth
from blackrange_server.defences.blacklight import Blacklight
from blackrange_server.defences.floor import Floor
from blackrange_server.defences.jpeg import Jpeg
from blackrange_server.defences.noise import Noise
from blackrange_server.defences.rounding import Rounding
from blackrange_shared.errors import explain, suggest
from blackrange_shared.wire import DefenceInfo

DEFENCES: dict[str, type[Defence]] = {
    "round": Rounding,
    "floor": Floor,
    "aaa": Aaa,
    "noise": Noise,
    "jpeg": Jpeg,
    "bit-depth": BitDepth,
    "blacklight": Blacklight,
}


def describe(defence: Defence) -> DefenceInfo:
    name = next(name for name, kind in DEFENCES.items() if type(defence) is kind)
    return DefenceInfo(name=name, parameters=defence.model_dump())


def _read(entry: Any) -> Defence:
    parameters = dict(entry) if isinstance(entry, dict) else {"name": entry}
    if not isinstance(name := parameters.pop("name", None), str):
        raise ValueError('write a defence as "noise", or as { name = "noise", sigma = 0.02 }')
    if name not in DEFENCES:
        raise ValueError(f"there is no defence {name!r}.{suggest(name, DEFENCES)}")
    try:
        return DEFENCES[name].model_validate(parameters)
    except ValidationError as error:
        raise ValueError(f"{name}: {explain(error)}") from None


def _write(defence: Defence) -> dict[str, Any]:
    return {"name": describe(defence).name} | defence.model_dump(exclude_defaults=True)


DefenceList = tuple[Annotated[Defence, BeforeValidator(_read), PlainSerializer(_write)], ...]
