"""What the Compose file lets the attacker reach."""

import pytest

from tests.deploy.stack import (
    COMPOSE,
    ROOT,
    SERVICES,
    compose_file,
    instructions,
    mounts,
    networks,
    option,
    users_of,
)


def test_up_starts_no_attacker():
    started = {name for name, service in SERVICES.items() if "profiles" not in service}
    assert started == {"victim", "redis", "prometheus", "grafana"}


def test_the_attacker_shares_a_network_with_the_victim_alone():
    neighbours = {name for name in SERVICES if networks(name) & networks("attacker")}
    assert neighbours == {"attacker", "victim"}


def test_the_attackers_network_leads_neither_out_nor_to_the_host():
    (name,) = networks("attacker")
    network = COMPOSE["networks"][name]
    assert network["internal"] is True
    assert network["enable_ipv6"] is False
    assert network["driver_opts"]["com.docker.network.bridge.gateway_mode_ipv4"] == "isolated"


def test_the_metrics_port_is_bound_on_the_operations_network_only():
    alias, victim = option("victim", "metrics-host"), SERVICES["victim"]
    named_on = {
        name
        for name, settings in victim["networks"].items()
        if alias in (settings or {}).get("aliases", [])
    }
    assert alias not in SERVICES  # a service's name resolves on all of its networks
    assert named_on == networks("prometheus") & networks("victim") == networks("redis")
    assert victim["sysctls"] == {"net.ipv4.conf.all.arp_ignore": 1, "net.ipv4.ip_forward": 0}


def test_only_the_api_and_the_monitors_are_published_and_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {
        "victim": ["127.0.0.1:8000:8000"],
        "prometheus": ["127.0.0.1:9090:9090"],
        "grafana": ["127.0.0.1:3000:3000"],
    }


def test_grafana_reaches_prometheus_alone_and_has_no_account():
    neighbours = {name for name in SERVICES if networks(name) & networks("grafana")}
    assert neighbours == {"grafana", "prometheus"}
    settings = SERVICES["grafana"]["environment"]
    assert settings["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert settings["GF_AUTH_BASIC_ENABLED"] == "false"
    assert settings["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"


def test_the_attacker_mounts_nothing_of_the_victims_and_writes_only_runs():
    assert {source: mode for source, (_, mode) in mounts("attacker").items()} == {
        "./deploy/images": "ro",
        "./runs": "rw",
        "attacker-keys": "ro",
        "attacker-weights": "ro",
    }
    assert users_of("victim-keys") == {"victim": "rw", "hand-over-keys": "ro"}
    assert users_of("victim-weights") == {"victim": "rw"}


def test_fetch_has_no_key_and_no_neighbour():
    assert set(mounts("fetch")) == {"attacker-weights"}
    assert "environment" not in SERVICES["fetch"]
    assert [name for name in SERVICES if networks(name) & networks("fetch")] == ["fetch"]


@pytest.mark.parametrize("name", SERVICES)
def test_every_service_is_confined(name):
    service = SERVICES[name]
    assert service["cap_drop"] == ["ALL"]
    assert service["read_only"] is True
    assert service["security_opt"] == ["no-new-privileges:true"]
    assert service.get("network_mode", "none") == "none"
    assert not service.keys() & {"privileged", "pid", "ipc", "volumes_from", "extra_hosts"}


@pytest.mark.parametrize("name", [name for name in SERVICES if name != "open-runs"])
def test_services_run_without_root(name):
    service = SERVICES[name]
    user = service.get("user") or instructions(service["build"]["dockerfile"], "USER")[-1]
    assert user.partition(":")[0] not in ("root", "0")
    assert "cap_add" not in service


def test_the_one_root_service_can_touch_only_the_runs_folder():
    assert not networks("open-runs")
    assert [source for source, (_, mode) in mounts("open-runs").items() if mode == "rw"] == [
        "./runs"
    ]
    group = instructions("Dockerfile.attacker", "USER")[-1].partition(":")[2]
    assert f':{group}" /runs' in SERVICES["open-runs"]["command"][-1]


@pytest.mark.parametrize("side", ["server", "attacker"])
def test_an_image_is_built_from_its_own_side_alone(side):
    dockerfile = f"Dockerfile.{side}"
    copied = {
        source
        for line in instructions(dockerfile, "COPY")
        if not line.startswith("--from")
        for source in line.split()[:-1]
    }
    assert {source for source in copied if (ROOT / source).is_dir()} == {"shared", side}
    assert all((ROOT / source).exists() for source in copied)
    first, *rules = (ROOT / f"{dockerfile}.dockerignore").read_text().split()
    assert first == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
    assert instructions(dockerfile, "HEALTHCHECK")


def test_the_gpu_file_opens_nothing():
    override = compose_file("docker-compose.gpu.yml")
    assert "networks" not in override
    for name, service in override["services"].items():
        assert "deploy" not in SERVICES[name]
        assert service.keys() <= {"image", "build", "pull_policy", "deploy", "entrypoint"}
