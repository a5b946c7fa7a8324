"""Many clients and an attack, on two replicas, while Redis and a replica are killed in turn.

The clients are not the attacker's, and keep their own count of the answers they got.
"""

import http.client
import threading
import time
import uuid
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import httpx
import numpy as np

from blackrange_shared import npy
from blackrange_shared.keys_file import read_keys
from tests.faults.balancer import Balancer
from tests.support.kit import linear_logits, pictures, usage, wait_for, write_pictures
from tests.support.redis_server import RedisServer
from tests.support.runs import attack, outcomes
from tests.support.serving import quick_victim, scraped

ALWAYS = ("--appendonly", "yes", "--appendfsync", "always")
KEYS = ("open", "rationed", "defended")
CONFIG = """
[keys]
open = {{ feedback = "top-1" }}
rationed = {{ feedback = "top-1", quota = {quota} }}
defended.feedback = "top-1"
defended.defences = ["noise", {{ name = "blacklight", action = "refuse" }}]
"""
ATTACK = {"eps": "3/255", "queries": 100, "feedback": "full-vector"}


@dataclass
class Record:
    quota: int
    answered: Counter = field(default_factory=Counter)
    # By key: the ledger's count, and the count that each replica gives Prometheus.
    ledger: dict = field(default_factory=dict)
    prometheus: dict = field(default_factory=dict)
    events: Counter = field(default_factory=Counter)
    # Whatever a client saw that it should not have.
    faults: Counter = field(default_factory=Counter)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, counter, name, amount=1):
        with self.lock:
            counter[name] += amount

    def progress(self):
        return sum(self.answered[key] for key in KEYS)

    def violations(self):
        found = [f"{count} × {name}" for name, count in self.faults.items()]
        for key, count in self.answered.items():
            if {self.ledger[key], *self.prometheus[key]} != {count}:
                found.append(f"{key}: {count} answered, {self.ledger[key]} in the ledger")
        if self.answered["rationed"] > self.quota:
            found.append(f"{self.answered['rationed']} answered on a quota of {self.quota}")
        return found


def run_drill(folder, *, queries, clients, rounds, durability=ALWAYS):
    """In each round Redis is killed and restarted, and then a replica is."""
    record = Record(quota=queries // 5)
    config = CONFIG.format(quota=record.quota)
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder, durability))

        def start_replica():
            return stack.enter_context(quick_victim(folder, config, "--redis", redis.url))

        replicas = [start_replica(), start_replica()]
        ports = [httpx.URL(each.url).port for each in replicas]
        secrets, images = read_keys(replicas[0].keys_file), folder / "images"
        write_pictures(images, pictures(6))

        def run_attack(name, **access):
            attack(replicas[0], images, folder / name, access=access, **ATTACK)
            rows, adversarial = outcomes(folder / name)
            record.add(record.answered, "full-vector", sum(row[2] for row in rows.values()))
            return rows, adversarial

        def do_damage():
            for step in range(2 * rounds):
                due = queries * (step + 1) / (2 * rounds + 2)
                wait_for(lambda due=due: record.progress() >= due, seconds=1800)
                if step % 2 == 0:
                    redis.kill()
                    time.sleep(0.2)
                    redis.start()
                else:
                    which = step // 2 % 2
                    replicas[which].process.kill()
                    replicas[which] = start_replica()
                    ports[which] = httpx.URL(replicas[which].url).port
                record.add(record.events, "replica killed" if step % 2 else "Redis killed")

        undisturbed = run_attack("undisturbed")
        balancer = stack.enter_context(Balancer(ports, cut_every=37))
        with ThreadPoolExecutor(clients + 1) as threads:
            damage = threads.submit(do_damage)

            def is_over():
                return damage.done() and record.progress() >= queries

            tasks = [
                threads.submit(_client, seed, balancer.port, secrets, record, is_over)
                for seed in range(clients)
            ]
            # The attack is run again and again, so that one is in progress at every fault.
            while not all(task.done() for task in tasks):
                record.add(record.events, "attack runs")
                name = f"disturbed-{record.events['attack runs']}"
                if run_attack(name, url=f"http://127.0.0.1:{balancer.port}") != undisturbed:
                    record.add(record.faults, "an attack ended otherwise")
            for task in (damage, *tasks):
                task.result()
        record.events["answers cut off"] = balancer.cuts
        for key in record.answered:
            record.ledger[key] = usage(replicas[0], key)
            record.prometheus[key] = [scraped(each, "queries_total", key=key) for each in replicas]
    return record


def _client(seed, port, secrets, record, is_over):
    rng, earlier = np.random.default_rng(seed), deque(maxlen=20)
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        while not is_over():
            key = KEYS[rng.integers(3)]
            images = rng.integers(256, size=(rng.integers(1, 9), 16, 16, 3), dtype=np.uint8)
            request = secrets[key], uuid.uuid4().hex, npy.encode(images)
            if (answer := _insist(connection, request, record)) is None:
                record.add(record.events if key == "rationed" else record.faults, "quota refusals")
                continue
            record.add(record.answered, key, len(images))
            if "refused" in answer.dtype.names:
                record.add(record.faults, "a new image was taken for a near-duplicate")
            elif key != "defended":
                logits = linear_logits(images)
                if (logits.max(1) - 1e-3 > np.take_along_axis(logits, answer["labels"], 1).T).any():
                    record.add(record.faults, "a wrong label")
            else:
                earlier.append((request, answer))
                if rng.random() < 0.1:
                    request, answer = earlier.popleft()
                    again = _insist(connection, request, record)["probabilities"]
                    record.add(record.events, "late repeats")
                    if not np.allclose(again, answer["probabilities"], atol=1e-4):
                        record.add(record.faults, "a repeat got other noise or another verdict")


def _insist(connection, request, record):
    """The answer, or None for a spent quota."""
    secret, name, body = request
    headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": name}
    headers |= dict.fromkeys(["Content-Type", "Accept"], "application/x-npy")
    for _ in range(2000):
        try:
            connection.request("POST", "/v1/models/linear/top-k", body, headers)
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException):
            connection.close()
        else:
            if response.status == 200:
                return npy.decode(content)
            if response.status == 429:
                return None
            assert response.status == 503, content
        record.add(record.events, "retries")
        time.sleep(0.05)
    raise AssertionError("the victim stayed away")
