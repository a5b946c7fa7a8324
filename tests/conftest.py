import os

import pytest
from hypothesis import settings

from blackrange_attacker.victim.local import local_victim
from tests.support.kit import pictures, source, write_pictures

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

CONFIG = """
[limits]
body_bytes = 1_000_000
batch = 64
pixels = 250_000

[keys]
float = { feedback = "full-vector", float32 = true }
float-top-1 = { feedback = "top-1", float32 = true }
float-hard-label = { feedback = "hard-label", float32 = true }
paced = { feedback = "full-vector", rate = 400, burst = 10 }
trickle = { feedback = "hard-label", rate = 0.01, burst = 2 }
rationed = { feedback = "full-vector", quota = 130 }
allowance = { feedback = "hard-label", quota = 10 }
narrow = { feedback = "hard-label", models = ["odd"] }
"""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"  # CI installs every program, so a skip would hide a fault
    return report


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("BLACKRANGE_")]:
            patch.delenv(name)
        patch.setenv("BLACKRANGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def victim(tmp_path_factory):
    """A real server with the models of `support.models`, the default keys and those above."""
    folder = tmp_path_factory.mktemp("victim")
    (folder / "config.toml").write_text(CONFIG)
    served = [f"--model={name}={source(name)}" for name in ("linear", "odd", "noisy", "moody")]
    served.append(f"--model=team/linear:v2={source('linear')}")
    with local_victim(folder, ["--config", str(folder / "config.toml"), *served]) as running:
        yield running


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """A folder of twelve pictures at `linear`'s size."""
    return write_pictures(tmp_path_factory.mktemp("images"), pictures(12))
