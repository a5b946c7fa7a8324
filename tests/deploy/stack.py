"""The deployment's files, as Compose reads them with no variable set."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def compose_file(name):
    return yaml.safe_load(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", (ROOT / name).read_text()))


COMPOSE = compose_file("docker-compose.yml")
SERVICES = COMPOSE["services"]


def networks(service):
    settings = SERVICES[service]
    return set() if "network_mode" in settings else set(settings.get("networks", ["default"]))


def mounts(service):
    """`{source: (target, "ro" or "rw")}`, from the short syntax or the long."""
    found = {}
    for mount in SERVICES[service].get("volumes", []):
        if isinstance(mount, str):
            source, target, mode, *_ = [*mount.split(":"), "rw"]
        else:
            source, target = mount["source"], mount["target"]
            mode = "ro" if mount.get("read_only") else "rw"
        found[source] = (target, mode)
    return found


def users_of(source):
    return {name: mounts(name)[source][1] for name in SERVICES if source in mounts(name)}


def option(service, name):
    (value,) = (
        word.partition("=")[2]
        for word in SERVICES[service]["command"]
        if word.startswith(f"--{name}=")
    )
    return value


def instructions(dockerfile, keyword):
    return re.findall(rf"^{keyword} (.*)", (ROOT / dockerfile).read_text(), re.MULTILINE)
