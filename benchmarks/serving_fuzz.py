"""Schemathesis on the OpenAPI document, and generated bodies for the readers. A 500 stops it."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import common
from tests.server.fuzzing import CONFIG, fuzz_readers, fuzz_schema
from tests.server.malformed import BODIES
from tests.support.redis_server import RedisServer
from tests.support.serving import quick_victim


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", type=int, default=2000, help="For each media type")
    parser.add_argument("--requests", type=int, default=300, help="For each operation")
    options = parser.parse_args()
    with (
        TemporaryDirectory() as scratch,
        RedisServer(Path(scratch)) as redis,
        quick_victim(Path(scratch), CONFIG, "--redis", redis.url) as victim,
    ):
        counts = {kind: fuzz_readers(victim, kind, options.bodies) for kind in BODIES}
        counts["Schemathesis"] = fuzz_schema(victim, options.requests)
    common.print_table(
        ["Generator", "Requests", "By status"],
        ([name, each.total(), dict(sorted(each.items()))] for name, each in counts.items()),
    )


if __name__ == "__main__":
    main()
