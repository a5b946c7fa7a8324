import json
import os
import re
from pathlib import Path

from blackrange_attacker.attacks import transfer
from blackrange_attacker.attacks.transfer.composition import Part
from tests.support.kit import blackrange, source, usage

MANUAL = (Path(__file__).parents[2] / "docs/transfer.md").read_text()


def test_the_manual_lists_every_attack_and_every_part_with_its_defaults():
    ours = [part for part in Part.choices().values() if part.__module__.startswith("blackrange")]
    written = [*(attack.name for attack in transfer.ATTACKS), *(str(part()) for part in ours)]
    assert [text for text in written if f"`{text}`" not in MANUAL] == []


def test_the_example_runs_as_a_plug_in_and_sends_no_query(victim, images, tmp_path):
    (tmp_path / "my_package.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1])
    (record := tmp_path / "my_package-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[blackrange.attacks]\ngrey-fgsm = my_package:ATTACK")
    keys = ("hard-label", "top-1", "top-5", "full-vector")
    before = [usage(victim, key) for key in keys]
    done = blackrange(
        *("attack", "grey-fgsm", "--url", victim.url, "--keys-file", victim.keys_file),
        *("--model", "linear", "--surrogate", source("cousin"), "--images", images),
        *("--feedback", "none", "--eps", "16/255", "--iterations", 10, "--out", tmp_path / "run"),
        *("--set", "grey.share=0.25", "--set", "loss=margin", "--set", "step=eps/4"),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert done.returncode == 0, done.stderr
    run = json.loads((tmp_path / "run/run.json").read_text())
    assert run["parameters"]["views"] == "grey(share=0.25) + flip"
    assert run["summary"]["success"]["rate"] > 0.9
    assert [usage(victim, key) for key in keys] == before
