"""Victims that start without torch, and plain requests to them."""

import httpx
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from prometheus_client.parser import text_string_to_metric_families

from blackrange_attacker.victim.local import local_victim
from tests.support.kit import api, as_npy, pictures
from tests.support.models import linear_weights

IMAGES = pictures(7)
BODY = as_npy(IMAGES)
LINEAR = 'onnx = "linear.onnx"\nmean = [0.5]\n'


def write_linear_onnx(path, weights=None, *, batch="N", last=None, dtype=TensorProto.FLOAT):
    """`weights` is classes × the input's shape. `last` is an operator to end with."""
    weights = linear_weights() if weights is None else weights
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Flatten", ["floats"], ["flat"]),
        helper.make_node("MatMul", ["flat", "w"], ["logits"]),
        helper.make_node(last or "Identity", ["logits"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("x", dtype, [batch, *weights.shape[1:]])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(weights).reshape(len(weights), -1).T.copy(), "w")],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


def quick_victim(folder, config="", *options):
    """Serves `support.models.linear` as "linear". `config` may name linear.onnx again."""
    folder.mkdir(parents=True, exist_ok=True)
    write_linear_onnx(folder / "linear.onnx")
    (folder / "victim.toml").write_text(f"{config}\n[models.linear]\n{LINEAR}")
    return local_victim(folder, ["--config", str(folder / "victim.toml"), *map(str, options)])


def ask(victim, key, route, body=BODY, model="linear", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with api(victim, key) as client:
        return client.post(f"/v1/models/{model}/{route}", content=body, headers=headers)


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["type"].removeprefix("urn:blackrange:problem:")


def scraped(victim, name, **labels):
    """The sum of the samples with these labels, or None if there is none."""
    text = httpx.get(victim.metrics_url, trust_env=False, timeout=60).text
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"blackrange_{name}" and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None
