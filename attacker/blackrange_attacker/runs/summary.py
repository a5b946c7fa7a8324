"""The figures of a run, from its results."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, median, median_low

from blackrange_attacker.runs.records import Rate, Result, Summary

_Z = NormalDist().inv_cdf(0.975)


def rate_of(outcomes: Sequence[bool]) -> Rate:
    """Wilson's closed form. Importing SciPy for it would add a second to every run."""
    successes, count = sum(outcomes), len(outcomes)
    if count == 0:
        return Rate(successes=0, of=0, rate=None, interval=None)
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    low = 0 if successes == 0 else centre - half
    high = 1 if successes == count else centre + half
    return Rate(successes=successes, of=count, rate=successes / count, interval=(low, high))


def censored_median(costs: Sequence[float]) -> float | None:
    """Failures are infinite costs. None if fewer than half are finite."""
    if not costs or math.isinf(median_low(costs)):
        return None
    return median_low(costs) if math.isinf(median(costs)) else median(costs)


def summarise(results: Iterable[Result]) -> Summary:
    statuses: Counter[str] = Counter()
    to_success, queries, seconds = [], [], []
    refused = 0
    transfer, oracle = defaultdict(list), defaultdict(list)
    for result in results:
        statuses["crashed" if result.crashed else result.status] += 1
        # Leaving crashes out would flatter an attack that crashes on the hard images.
        if result.status not in ("success", "failure") and not result.crashed:
            continue
        cost = result.queries_to_success
        to_success.append(math.inf if cost is None else cost)
        refused += result.refused
        queries.append(result.queries)
        seconds.append(result.local_seconds)
        for victim, fooled in result.fooled.items():
            transfer[victim].append(fooled)
            if result.checkpoints:
                oracle[victim].append(fooled or any(c.fooled[victim] for c in result.checkpoints))
    return Summary(
        images=statuses.total(),
        skipped=statuses["skipped"],
        errors=statuses["error"],
        crashes=statuses["crashed"],
        refused_queries=refused,
        success=rate_of([math.isfinite(cost) for cost in to_success]),
        median_queries=censored_median(to_success),
        mean_queries=_mean(queries),
        mean_queries_of_successes=_mean([cost for cost in to_success if math.isfinite(cost)]),
        mean_local_seconds=_mean(seconds),
        transfer={victim: rate_of(outcomes) for victim, outcomes in transfer.items()},
        oracle={victim: rate_of(outcomes) for victim, outcomes in oracle.items()},
    )


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
