"""Memory, refusals, health and fairness while one key sends ten times what the model can take."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import common
from tests.faults.flood import run_flood


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--capacity", type=int, default=50, help="Images a second")
    parser.add_argument("--overload", type=float, default=10)
    parser.add_argument("--batch", type=int, default=8)
    options = parser.parse_args()
    common.print_hardware()
    with TemporaryDirectory() as scratch:
        record = run_flood(Path(scratch), side=224, **vars(options))
    common.print_table(
        ["Who", "Status", "Requests", "Median ms", "99th percentile ms", "Longest ms"],
        (
            [
                who,
                status,
                len(each),
                *(f"{1000 * q:.1f}" for q in np.quantile(each, [0.5, 0.99, 1])),
            ]
            for (who, status), each in sorted(record.seconds.items())
        ),
    )
    megabytes = np.array(record.memory) / 1e6
    peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(megabytes, 6))
    print(f"Resident MB: {megabytes[0]:.0f} at the start; the peak of each sixth: {peaks}")
    print(f"Images charged: {record.charged}")


if __name__ == "__main__":
    main()
