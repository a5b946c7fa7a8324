"""Real models and real photographs."""

import numpy as np
import pytest
from PIL import Image

from blackrange_attacker import RunFolder
from blackrange_attacker.demo.photographs import write_photographs
from blackrange_attacker.victim.local import local_victim
from tests.support.kit import blackrange
from tests.support.runs import attack

pytestmark = pytest.mark.pretrained

MOBILENET = "mobilenetv3_small_100.lamb_in1k"


def test_the_demos_successes_fool_plain_timm(tmp_path):
    import timm
    import torch
    from torchvision.transforms.functional import normalize, to_tensor

    done = blackrange("demo", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    network = timm.create_model(MOBILENET, pretrained=True).eval()
    config = network.pretrained_cfg

    def label_of(picture):
        with torch.no_grad():
            return network(
                normalize(to_tensor(picture), config["mean"], config["std"])[None]
            ).argmax()

    folders = [RunFolder(path.parent) for path in tmp_path.glob("runs/*/run.json")]
    kinds = {folder.run().threat_model.feedback.kind for folder in folders}
    assert kinds == {"none", "hard-label", "top-k", "full-vector"}
    assert (tmp_path / "report.html").exists()
    for folder in folders:
        run = folder.run()
        assert (tmp_path / f"{run.threat_model.feedback}-{run.attack}.png").exists()
        successes = [result for result in folder.results() if result.status == "success"]
        assert successes
        for result in successes:
            original, adversarial = (
                Image.open(folder.path / shelf / f"{result.id}.png")
                for shelf in ("originals", "adversarial")
            )
            change = np.abs(np.asarray(adversarial, int) - np.asarray(original)).max()
            assert change / 255 <= folder.run().threat_model.eps
            assert label_of(original) == result.label != label_of(adversarial)
            assert result.target in (None, label_of(adversarial))


def test_a_hugging_face_victim_with_a_timm_surrogate(tmp_path):
    model = "hf:microsoft/resnet-50"
    write_photographs(tmp_path / "photographs")
    (tmp_path / "labels.csv").write_text("image,label\ncoffee,espresso\n")
    with local_victim(tmp_path / "victim", ["--model", model]) as victim:
        run = attack(
            victim,
            tmp_path / "photographs",
            tmp_path / "run",
            attack="hybrid-square",
            model=model,
            labels=tmp_path / "labels.csv",
            limit=1,
            eps="16/255",
            queries=1000,
            surrogates=["resnet18.a1_in1k"],
        )
    assert run.summary.success.successes == 1
    assert (run.threat_model.data_quality, run.threat_model.data_quantity) == (
        "complete",
        "insufficient",
    )
