"""Untargeted Square on ResNet-50 at L∞ 0.05, for which its paper gives 100% and a median of 11."""

from statistics import fmean

from benchmarks import query_runs
from benchmarks.common import print_hardware, print_table
from benchmarks.query_runs import costs, median, solved

BUDGET = 10_000


def main() -> None:
    options = query_runs.parser(__doc__).parse_args()
    print_hardware()
    with query_runs.bench(options, "resnet50.tv_in1k", 100, offset=0) as bench:
        results = bench.run(
            "square", attack="square", feedback="full-vector", eps="0.05", queries=BUDGET
        )
    queries, mean = costs(results), fmean(result.queries for result in results)
    print_table(
        ["Solved", "Median queries", "Mean"],
        [[solved(queries), median(queries, BUDGET), round(mean)]],
    )


if __name__ == "__main__":
    main()
