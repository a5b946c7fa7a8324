"""The examples on the victim's pages work as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from blackrange_server.cli import app
from blackrange_server.config import load_config
from blackrange_server.defences.chain import Chain
from blackrange_server.defences.registry import DEFENCES
from tests.support.kit import pictures

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


@pytest.mark.parametrize("text", blocks("victim.md", "toml") + blocks("defences.md", "toml"))
def test_each_config_is_valid(tmp_path, text):
    (tmp_path / "victim.toml").write_text(text)
    assert len(load_config(tmp_path / "victim.toml", {}).models) >= 2


def test_the_keys_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^blackrange-server (keys .*)", "".join(blocks("victim.md", "sh")), re.M)
    assert [CliRunner().invoke(app, shlex.split(line)).exit_code for line in lines] == [0] * 5


def test_every_defence_is_listed_and_a_new_one_takes_one_line(tmp_path, monkeypatch):
    page = (DOCS / "defences.md").read_text(encoding="utf-8")
    assert [name for name in DEFENCES if f"| `{name}` |" not in page] == []
    exec(blocks("defences.md", "python")[0], defined := {})
    monkeypatch.setitem(DEFENCES, "mirror", defined["Mirror"])
    (tmp_path / "victim.toml").write_text('keys.top-1.defences = [{ name = "mirror", chance = 1 }]')
    chain = Chain(("key", load_config(tmp_path / "victim.toml", {}).keys["top-1"].defences))
    assert np.array_equal(chain.filter(pictures(2), seed=0), pictures(2)[:, :, ::-1])
    assert chain.describe(suspected=0).random
