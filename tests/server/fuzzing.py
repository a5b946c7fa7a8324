"""Generated requests to a victim. Each function fails on a wrong answer, and counts statuses."""

from collections import Counter

import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from blackrange_shared.keys_file import read_keys
from tests.server.malformed import BODIES
from tests.support.kit import api, usage

CONFIG = """
[keys.everything]
feedback = "full-vector"
float32 = true
defences = [{ name = "blacklight", action = "refuse" }, "noise", "jpeg", "floor", "round"]
"""
_CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def _seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def fuzz_readers(victim, media_type, examples):
    statuses, answered, before = Counter(), [], usage(victim, "everything")

    @_seeded(examples)
    @given(BODIES[media_type])
    def send(body):
        headers = {"Content-Type": media_type}
        response = client.post("/v1/models/linear/hard-label", content=body, headers=headers)
        assert response.status_code in (200, 413, 422)
        statuses[response.status_code] += 1
        answered.extend(response.json().get("labels", []))

    with api(victim, "everything") as client:
        send()
    assert usage(victim, "everything") - before == len(answered)
    return statuses


def fuzz_schema(victim, examples):
    """Up to so many requests for each operation: some keep to the schema, and some break it."""
    for media_type, bodies in BODIES.items():
        schemathesis.openapi.media_type(media_type, bodies)
    with api(victim, "referee") as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    secrets, statuses = read_keys(victim.keys_file), Counter()

    def send(case, key, real_model):
        if real_model and "model" in (case.path_parameters or {}):
            case.path_parameters["model"] = "linear"
        headers = {"Authorization": f"Bearer {secrets.get(key)}"}
        response = case.call(base_url=victim.url, headers=headers, proxies={"http": ""})
        case.validate_response(response, checks=_CHECKS)
        statuses[response.status_code] += 1

    keys = st.sampled_from(["everything", "full-vector", "referee", "top-1", "none"])
    for operation in schema.get_all_operations():
        modes = list(schemathesis.GenerationMode)
        cases = st.one_of(operation.ok().as_strategy(generation_mode=mode) for mode in modes)
        _seeded(examples)(given(cases, keys, st.sampled_from([True, True, False]))(send))()
    return statuses
