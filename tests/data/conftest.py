import pytest

from blackrange_attacker.data.scenario import build_scenario
from blackrange_server.train import train
from blackrange_shared.models.loading import load_classifier
from tests.support.digits import SPEC, details_of


@pytest.fixture(scope="session")
def scenario(tmp_path_factory):
    build_scenario(SPEC, folder := tmp_path_factory.mktemp("scenario"))
    return folder


@pytest.fixture(scope="session")
def weights(scenario, tmp_path_factory):
    train(scenario / "victim", folder := tmp_path_factory.mktemp("weights"), epochs=20)
    return folder


@pytest.fixture(scope="session")
def model(weights):
    return load_classifier(f"trained:{weights}")


@pytest.fixture(scope="session")
def details(model):
    return details_of(model)
