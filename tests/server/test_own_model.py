"""ONNX files, `torch.export` files and factories, and the mistakes that start-up catches."""

import json

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto
from safetensors.torch import save_model

from blackrange_server.model_config import ModelConfig
from blackrange_server.runtime.loading import load_model
from blackrange_server.runtime.onnx_runtime import OnnxRuntime
from blackrange_shared.errors import UsageError
from tests.support import models
from tests.support.kit import linear_logits, pictures, softmax
from tests.support.serving import write_linear_onnx

IMAGES = pictures(5)
WEIGHTS = models.linear_weights()
NCHW = WEIGHTS.transpose(0, 3, 1, 2)
FACTORY = """
from torch import nn

class Shy(nn.Sequential):
    def forward(self, pixels):
        return super().forward(pixels if pixels.sum() < 1e9 else -pixels)

def build(kind=nn.Sequential):
    return kind(nn.Flatten(), nn.Linear(768, 10, bias=False), nn.Dropout())

def shy():
    return build(Shy)

def other():
    return nn.Sequential(nn.Flatten(), nn.Linear(768, 3))
"""


def load(**entry):
    return load_model("mine", ModelConfig(**entry), "cpu")


def assert_is_linear(runtime):
    for images in (IMAGES, np.float32(IMAGES / 255)):
        expected = softmax(linear_logits(IMAGES))
        np.testing.assert_allclose(softmax(runtime.logits(images)), expected, atol=1e-4)


STD = np.array([0.2, 0.3, 0.4])
ONNX_FILES = {
    "channels last": ({}, {"mean": [0.5]}),
    "channels first": ({"weights": NCHW}, {"mean": [0.5]}),
    "one at a time": ({"batch": 1}, {"mean": [0.5]}),
    "four at a time": ({"batch": 4}, {"mean": [0.5]}),
    "softmax": ({"last": "Softmax"}, {"mean": [0.5], "outputs": "probabilities"}),
    "log softmax": ({"last": "LogSoftmax"}, {"mean": [0.5]}),
    "bgr to 255": (
        {"weights": WEIGHTS[..., ::-1] * STD / 255},
        {"channels": "bgr", "white": 255, "mean": [127.5], "std": STD.tolist()},
    ),
}


@pytest.mark.parametrize("case", ONNX_FILES)
def test_an_onnx_file_gives_the_known_answer(tmp_path, case):
    graph, entry = ONNX_FILES[case]
    details, runtime = load(onnx=write_linear_onnx(tmp_path / "m.onnx", **graph), **entry)
    assert (details.input_size, details.classes) == ((16, 16), 10)
    assert_is_linear(runtime)


def test_uint8_and_grey_inputs(tmp_path):
    weights = models.linear_weights(2, (6, 10), 1)
    file = write_linear_onnx(tmp_path / "m.onnx", weights, dtype=TensorProto.UINT8)
    details, runtime = load(onnx=file)
    greys = pictures(3, (6, 10))[..., :1]
    expected = np.einsum("nhwc,khwc->nk", greys, weights)
    np.testing.assert_allclose(runtime.logits(greys.repeat(3, axis=3)), expected, rtol=1e-3)
    assert details.input_size == (6, 10)
    with pytest.raises(UsageError, match="leave out white, mean and std"):
        load(onnx=file, mean=[0.5])


@pytest.mark.parametrize(
    ("graph", "entry", "message"),
    [
        ({"last": "Softmax"}, {}, "probabilities where logits were declared"),
        ({}, {"outputs": "probabilities"}, "do not add up to 1"),
        ({}, {"input_size": [32, 32]}, "takes any × 16 × 16 × 3, but the config describes"),
        ({}, {"layout": "NCHW"}, "laid out as NCHW"),
        ({}, {"class_names": ["a", "b"]}, "10 classes, but class_names holds 2"),
        ({}, {"output": "z"}, "set `output`"),
        ({"weights": WEIGHTS[:1]}, {}, "two classes or more"),
        ({"weights": WEIGHTS.reshape(10, -1)}, {}, "no batch of pictures"),
        ({"last": "Log"}, {"mean": [0.5]}, "NaN"),
    ],
)
def test_a_mismatch_is_caught_at_start_up(tmp_path, graph, entry, message):
    with pytest.raises(UsageError, match=message):
        load(onnx=write_linear_onnx(tmp_path / "m.onnx", **graph), **entry)


@pytest.mark.parametrize("kind", ["onnx", "exported"])
def test_a_missing_or_damaged_file_is_named(tmp_path, kind):
    with pytest.raises(UsageError, match=r"models\.mine: there is no file"):
        load(**{kind: tmp_path / "m.pt2"})
    (tmp_path / "m.pt2").write_text("not a model")
    with pytest.raises(UsageError, match=r"models\.mine: "):
        load(**{kind: tmp_path / "m.pt2"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "\ufeff" + "\r\n".join(models.NAMES) + "\r\n\r\n"),
        ("names.json", json.dumps(models.NAMES)),
        ("names.json", json.dumps(dict(reversed(list(enumerate(models.NAMES)))))),
    ],
)
def test_class_names_from_a_file(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    details, _ = load(onnx=write_linear_onnx(tmp_path / "m.onnx"), class_names=tmp_path / name)
    assert details.class_names == models.NAMES


def test_the_fingerprint_follows_weights_and_preprocessing(tmp_path):
    file = write_linear_onnx(tmp_path / "m.onnx")
    prints = [load(onnx=file, **entry)[0].fingerprint for entry in ({}, {}, {"mean": [0.5]})]
    prints.append(load(onnx=write_linear_onnx(file, WEIGHTS * 2))[0].fingerprint)
    assert (prints[0], len(set(prints))) == (prints[1], 3)


def test_the_fingerprint_follows_weights_in_another_file(tmp_path):
    prints = set()
    for weights in (WEIGHTS, WEIGHTS * 2):
        file = write_linear_onnx(tmp_path / "m.onnx", weights)
        (tmp_path / "w.bin").unlink(missing_ok=True)
        onnx.save(onnx.load(file), file, save_as_external_data=True, location="w.bin")
        prints.add(load(onnx=file)[0].fingerprint)
    assert len(prints) == 2


@pytest.mark.parametrize("shapes", [None, ({0: torch.export.Dim("batch")},)])
def test_a_torch_export_file_runs_in_onnx_runtime(tmp_path, shapes):
    example = (torch.zeros(2, 3, 16, 16),)
    program = torch.export.export(models.linear().network, example, dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "m.pt2")
    _, runtime = load(exported=tmp_path / "m.pt2", mean=[0.5])
    assert isinstance(runtime, OnnxRuntime)
    assert_is_linear(runtime)


@pytest.fixture
def factory(tmp_path):
    (tmp_path / "net.py").write_text(FACTORY)
    save_model(models.linear().network, tmp_path / "w.safetensors")
    entry = {"weights": tmp_path / "w.safetensors", "input_size": [16, 16], "mean": [0.5]}
    return lambda function, **more: load(factory=f"{tmp_path}/net.py:{function}", **entry | more)[1]


def test_a_factory_is_exported_once_and_otherwise_runs_in_torch(factory, caplog):
    caplog.set_level("INFO", "blackrange_server")
    assert_is_linear(factory("shy"))
    assert "runs in torch" in caplog.text
    for exports in (True, False):
        caplog.clear()
        runtime = factory("build")
        assert isinstance(runtime, OnnxRuntime)
        assert_is_linear(runtime)
        assert ("Exporting" in caplog.text) == exports


def test_a_factorys_mistakes_are_named(factory, tmp_path):
    torch.save({}, tmp_path / "w.pt")
    for function, entry, message in [
        ("build", {"weights": tmp_path / "w.pt"}, "other formats are pickles"),
        ("build", {"input_size": [8, 8]}, "Are input_size, layout and channels right"),
        ("other", {}, "size mismatch"),
        ("absent", {}, "does not define 'absent'"),
    ]:
        with pytest.raises(UsageError, match=message):
            factory(function, **entry)
