"""Is the ledger exact while Redis and replicas are killed, and answers are cut off?"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import common
from tests.faults.drill import ALWAYS, run_drill

DURABILITY = {
    "always": ALWAYS,
    "everysec": ("--appendonly", "yes", "--appendfsync", "everysec"),
    "snapshots": ("--appendonly", "no"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5, help="Kills of Redis, and of a replica")
    parser.add_argument("--durability", choices=DURABILITY, default="always")
    options = parser.parse_args()
    common.print_hardware()
    with TemporaryDirectory() as scratch:
        record = run_drill(
            Path(scratch),
            queries=options.queries,
            clients=options.clients,
            rounds=options.rounds,
            durability=DURABILITY[options.durability],
        )
    common.print_table(["Event", "Times"], sorted(record.events.items()))
    common.print_table(
        ["Key", "Answers received", "Ledger", "Prometheus, each replica"],
        (
            [key, count, record.ledger[key], record.prometheus[key]]
            for key, count in record.answered.items()
        ),
    )
    print(f"The quota was {record.quota}. Violations: {record.violations() or 'none'}")
    sys.exit(bool(record.violations()))


if __name__ == "__main__":
    main()
