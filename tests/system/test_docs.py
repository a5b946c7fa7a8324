"""The manual's examples work as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from blackrange_server.config import load_config
from blackrange_shared.wire import ProblemType
from tests.support.kit import blackrange, linear_logits, pictures, source
from tests.support.runs import results, write_labels

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


@pytest.fixture
def localise(victim, images, tmp_path):
    """Lays out the files that the examples name, and points a text at the test victim."""
    shutil.copy(victim.keys_file, tmp_path)
    shutil.copytree(images, tmp_path / "photos")
    labels = linear_logits(pictures(12)).argmax(1)
    write_labels(tmp_path / "labels.csv", [(f"{i:03}", label) for i, label in enumerate(labels)])

    def pointed(text):
        text = re.sub(r"--surrogate \S+", f"--surrogate {source('cousin')}", text)
        return re.sub(r"[\w.]+_in1k", "linear", text).replace("http://127.0.0.1:8000", victim.url)

    return pointed


def test_the_python_page(localise, tmp_path):
    script = localise("\n".join(blocks("docs/python.md", "python")))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for name in ("square", "rows"):
        assert any(r.status == "success" for r in results(tmp_path / "runs" / name).values())


@pytest.mark.parametrize("page", ["README.md", "docs/attacker.md"])
def test_the_attack_commands(localise, tmp_path, page):
    text = localise("\n".join(blocks(page, "sh"))).replace("\\\n", " ")
    commands = re.findall(r"^blackrange ((?:attack|verify|report) .*)", text, re.M)
    assert len(commands) >= 2
    for line in commands:
        done = blackrange(*shlex.split(line), cwd=tmp_path)
        assert done.returncode == 0, done.stderr


def test_the_example_config(tmp_path):
    (tmp_path / "victim.toml").write_text(blocks("docs/victim.md", "toml")[0])
    assert load_config(tmp_path / "victim.toml", {}).policies()["research"].models == ["small"]


def test_the_attacks_page_is_the_registry():
    page = (ROOT / "docs/attacks.md").read_text(encoding="utf-8")
    assert page == blackrange("attacks", "--markdown").stdout


def test_every_error_is_in_the_reference():
    reference = (ROOT / "docs/http.md").read_text(encoding="utf-8")
    assert [name for name in ProblemType if f"`{name}`" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
