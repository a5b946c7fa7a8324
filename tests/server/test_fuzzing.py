"""No request gets a 500. benchmarks/serving_fuzz.py sends far more of them."""

import pytest

from tests.server.fuzzing import CONFIG, fuzz_readers, fuzz_schema
from tests.server.malformed import BODIES
from tests.support.serving import quick_victim


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    with quick_victim(tmp_path_factory.mktemp("fuzzed"), CONFIG) as running:
        yield running


@pytest.mark.parametrize("media_type", BODIES)
def test_a_body_is_answered_and_charged_or_refused_and_free(fuzzed, media_type):
    assert {200, 422} <= set(fuzz_readers(fuzzed, media_type, examples=80))


def test_every_answer_keeps_to_the_openapi_document(fuzzed):
    assert {200, 401, 403, 404, 422} <= set(fuzz_schema(fuzzed, examples=20))
