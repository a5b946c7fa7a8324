"""The alert rules and the dashboard, through a real Prometheus."""

import json
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from blackrange_attacker import BlackrangeError, Observer
from blackrange_attacker.metrics import with_metrics
from tests.deploy.stack import ROOT, SERVICES, mounts
from tests.support.kit import free_port
from tests.support.redis_server import require_program
from tests.support.runs import attack
from tests.support.serving import quick_victim

RULES = ROOT / "deploy/alerts.yml"
RULE_TESTS = Path(__file__).with_name("alerts_test.yml")
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/victim.json").read_text())
CONFIG = """
[keys.full-vector]
rate = 100
burst = 10
quota = 10_000
defences = [{ name = "blacklight", hashes = 10, match = 5 }]
"""


def rules():
    return yaml.safe_load(RULES.read_text())["groups"][0]["rules"]


def test_every_rule_passes_its_promtool_test():
    require_program("promtool")
    subprocess.run(["promtool", "test", "rules", RULE_TESTS], check=True)
    cases = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    fired = {c["alertname"] for each in cases for c in each["alert_rule_test"] if "exp_alerts" in c}
    assert fired == {rule["alert"] for rule in rules()}


def test_the_provisioned_files_point_at_each_other():
    def read(name):
        return yaml.safe_load((ROOT / "deploy" / name).read_text())

    (datasource,) = read("grafana/datasource.yml")["datasources"]
    (provider,) = read("grafana/provider.yml")["providers"]
    folder, _ = mounts("grafana")["./deploy/grafana/dashboards"]
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert (provider["options"]["path"], home) == (folder, f"{folder}/victim.json")
    assert httpx.URL(datasource["url"]).host in SERVICES
    users = DASHBOARD["panels"] + DASHBOARD["templating"]["list"]
    assert {each["datasource"]["uid"] for each in users} == {datasource["uid"]}
    assert all((ROOT / path).exists() for path in mounts("grafana"))
    config, _ = mounts("prometheus")["./deploy/prometheus.yml"]
    (rule_file,) = read("prometheus.yml")["rule_files"]
    assert mounts("prometheus")["./deploy/alerts.yml"][0] == str(Path(config).with_name(rule_file))


@contextmanager
def prometheus(folder, targets):
    """Yields a function from a query to its positive values."""
    require_program("prometheus")
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": [target]}]}
            for job, target in targets.items()
        ],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    process = subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder)

    def positive(query):
        with suppress(httpx.TransportError):
            answer = client.get("/api/v1/query", params={"query": query})
            if answer.status_code != 503:
                series = answer.raise_for_status().json()["data"]["result"]
                return [value for each in series if (value := float(each["value"][1])) > 0]
        return []

    try:
        with httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30) as client:
            yield positive
    finally:
        process.kill()
        process.wait()


def dashboard_queries():
    """As Grafana sends them, with every key and model chosen."""
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    for variable in DASHBOARD["templating"]["list"]:
        queries = [query.replace(f"${variable['name']}", variable["allValue"]) for query in queries]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        queries.append(f'{metric}{{{label}!=""}}')
    return [query.replace("$__rate_interval", "2m") for query in queries]


class Enough(Exception):
    pass


def test_every_dashboard_query_has_data_during_an_attack(tmp_path, images):
    own_port = free_port()
    # The rules' metrics too, since promtool is fed by hand and would not notice a wrong name.
    names = re.findall(r"blackrange_\w+", " ".join(rule["expr"] for rule in rules()))
    empty = {*dashboard_queries(), *names, "rate(blackrange_attacker_queries_total[1m])"}

    class Watcher(Observer):
        next_look = 0

        def queried(self, queries):
            if queries >= self.next_look:
                self.next_look = queries + 100
                empty.difference_update([query for query in list(empty) if positive(query)])
            if not empty:
                raise Enough

    with quick_victim(tmp_path, CONFIG) as victim:
        targets = {"victim": httpx.URL(victim.metrics_url).netloc.decode()}
        targets["attacker"] = f"127.0.0.1:{own_port}"
        with (
            prometheus(tmp_path, targets) as positive,
            with_metrics(Watcher(), own_port) as observer,
            suppress(Enough),
        ):
            attack(victim, images, tmp_path / "run", observer=observer, eps="1/255", queries=700)
    assert not empty


def test_the_attackers_metrics_agree_with_its_run(victim, images, tmp_path):
    port = free_port()
    with with_metrics(Observer(), port) as observer:
        run = attack(victim, images, tmp_path / "run", observer=observer)
        page = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        with (
            pytest.raises(BlackrangeError, match="Cannot serve metrics"),
            with_metrics(observer, port),
        ):
            pass
    labels = 'attack="square",model="linear"'
    assert f"blackrange_attacker_queries_total{{{labels}}} {run.totals.queries}.0" in page
    fooled = run.summary.success.successes
    assert f'_finished_images{{{labels},status="success"}} {fooled}.0' in page
