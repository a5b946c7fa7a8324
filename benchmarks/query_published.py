"""Untargeted Square on ResNet-50 at L∞ 0.05, for which its paper gives 100% and a median of 11."""

from statistics import fmean

from benchmarks import nips
from benchmarks.common import print_hardware, print_table
from benchmarks.nips import costs, median, solved

BUDGET = 10_000


def main() -> None:
    options = nips.parser(__doc__).parse_args()
    print_hardware()
    run = {"attack": "square", "feedback": "full-vector", "eps": "0.05", "queries": BUDGET}
    sweep = nips.sweep(options.nips, [run], model="resnet50.tv_in1k", offset=0, count=100)
    (results,) = nips.measure(sweep, options.out)
    queries, mean = costs(results), fmean(result.queries for result in results)
    print_table(
        ["Solved", "Median queries", "Mean"],
        [[solved(queries), median(queries, BUDGET), round(mean)]],
    )


if __name__ == "__main__":
    main()
