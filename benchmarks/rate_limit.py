"""`square` on a rate-limited key: its rate, its 429s, and whether the results change."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks import common
from blackrange_attacker import RunFolder, Settings, run_attack
from blackrange_attacker.victim.local import local_victim

RATE, BURST = 200, 50


def main() -> None:
    nips = common.parser(__doc__).parse_args().nips
    settings = Settings(
        attack="square",
        model=common.MOBILENET,
        images=nips / "images",
        labels=nips / "images.csv",
        eps="8/255",
        queries=200,
        limit=68,
    )
    with TemporaryDirectory() as scratch:
        config = Path(scratch, "victim.toml")
        config.write_text(f'[keys.paced]\nfeedback = "full-vector"\nrate = {RATE}\nburst = {BURST}')
        totals, outcomes = {}, {}
        with local_victim(Path(scratch), ["--config", str(config)]) as victim:
            for key in ("full-vector", "paced"):
                access, out = victim.access.model_copy(update={"key_name": key}), Path(scratch, key)
                totals[key] = run_attack(settings, access, out).totals
                rows = {(each.id, each.status, each.queries) for each in RunFolder(out).results()}
                outcomes[key] = rows, {p.name: p.read_bytes() for p in out.glob("adversarial/*")}
            metrics = httpx.get(victim.metrics_url, trust_env=False).text
    (refused,) = re.findall(r'key="paced",reason="rate-limited"\} (\d+)', metrics)
    paced = totals["paced"]
    same = outcomes["paced"] == outcomes["full-vector"]
    common.print_table(
        ("Key's rate", "Queries", "Queries a second", "429s in the metrics", "Same results"),
        [(RATE, f"{paced.queries:,}", f"{paced.queries / paced.wall_seconds:.1f}", refused, same)],
    )


if __name__ == "__main__":
    main()
