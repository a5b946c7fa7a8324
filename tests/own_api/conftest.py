import pytest

from tests.own_api.described import TOKEN


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", TOKEN)
