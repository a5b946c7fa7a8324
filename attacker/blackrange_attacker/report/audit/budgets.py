"""Is each attack given enough, and the same, of what an attacker really pays?"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from blackrange_attacker.report.audit.flags import Flag, Rule
from blackrange_attacker.report.audit.mending import Rerun, again
from blackrange_attacker.report.comparisons import Comparison
from blackrange_attacker.report.contenders import Contender
from blackrange_attacker.report.significance import sign_test
from blackrange_attacker.report.wording import counted, duration, listed, number, p_value, percent

# Ratios of local seconds. Under the least gap, a clock's noise may be all there is.
_UNEQUAL, _MUCH_SLOWER, _LEAST_GAP_SECONDS = 1.5, 2, 0.02
# What the second half of a budget has to add: in success, in images, and as a part of the whole.
_RISE, _RISE_IMAGES, _RISE_PART = 0.05, 3, 0.2
# Queries a second, where the key has no limit.
_FAST_VICTIM = 1000
_LOCAL_SUCCESS = "local-success"


def unequal_time(here: Comparison, everything: Sequence[Comparison]) -> Iterator[Flag]:
    counting = [
        each
        for each in here.ranked
        if each.is_transfer and _stops_by_count(each) and each.mean("iterations") > 1
    ]
    couples = [
        sorted(couple, key=lambda each: each.mean("seconds"))
        for couple in combinations(counting, 2)
        if _are_two_attacks(*couple) and not _met_at_equal_time(couple, everything)
    ]
    if not couples:
        return
    fast, slow = max(couples, key=lambda pair: pair[1].mean("seconds") / pair[0].mean("seconds"))
    least, most = fast.mean("seconds"), slow.mean("seconds")
    if most >= _UNEQUAL * least and most - least >= _LEAST_GAP_SECONDS:
        seconds = float(f"{most:.2g}")
        yield Flag(
            here,
            f"{slow.label} took {duration(most)} an image for "
            f"{counted(slow.mean('iterations'), 'iteration')}, and {fast.label} {duration(least)} "
            f"for {number(fast.mean('iterations'))}: {most / least:.1f} times the time.",
            f"Give each attack {duration(seconds)}, and no limit on iterations.",
            [again(each, seconds=seconds, iterations=None) for each in counting],
        )


def still_rising(here: Comparison, everything: Sequence[Comparison]) -> Iterator[Flag]:
    rising = {
        contender: rise
        for contender in here.ranked
        if (rise := _rise(contender)) and not _also_ran_longer(contender, everything)
    }
    if not rising:
        return
    larger = {limit for _, limit in rising.values()}

    def longer(contender: Contender) -> Rerun:
        budget = vars(contender.run.threat_model.budget)
        return again(contender, **{name: 4 * budget[name] for name in larger if budget[name]})

    yield Flag(
        here,
        "In the second half of the budget, "
        + listed(
            f"{each.label} rose from {percent(half)} to {percent(each.success.value)}"
            for each, (half, _) in rising.items()
        )
        + ".",
        f"Run again with four times the {listed(sorted(larger))}.",
        [longer(each) for each in here.ranked if not (each.is_transfer and larger == {"queries"})],
    )


def local_stop(here: Comparison, everything: Sequence[Comparison]) -> Iterator[Flag]:
    for contender in here.ranked:
        stops = _local_stops(contender)
        namesakes = [each for each in here.ranked if each.method == contender.method]
        if stops and all(map(_local_stops, namesakes)):
            parameters = contender.run.settings.get("parameters", {}) | dict.fromkeys(stops, "none")
            yield Flag(
                here,
                f"{contender.label} stops once its surrogates are fooled, after "
                f"{counted(contender.mean('iterations'), 'iteration')} on average. "
                f"The victim was fooled on {percent(contender.success.value)} of the images.",
                "Let it use its whole budget.",
                [again(contender, parameters=parameters, name=None)],
            )


def ranking_flips(here: Comparison, everything: Sequence[Comparison]) -> Iterator[Flag]:
    for pair in here.pairs:
        if not (pair.queries and pair.seconds) or pair.queries.side * pair.seconds.side != -1:
            continue
        pair = pair if pair.queries.side > 0 else pair.flipped()
        assert pair.queries is not None
        assert pair.seconds is not None
        frugal, quick = pair.first.mean("seconds"), pair.second.mean("seconds")
        saved = pair.second.spent("queries") - pair.first.spent("queries")
        worth = max(saved / (pair.first.rate_limit or _FAST_VICTIM), _LEAST_GAP_SECONDS)
        if frugal < _MUCH_SLOWER * quick or frugal - quick < worth:
            continue  # the queries that it saves would take longer than its computing
        if _met_at_equal_time((pair.first, pair.second), everything):
            continue
        seconds = float(f"{(frugal * quick) ** 0.5:.2g}")
        yield Flag(
            here,
            f"{pair.first.label} needed fewer queries than {pair.second.label} on "
            f"{pair.queries.wins} of {pair.images} images ({p_value(pair.queries.adjusted)}), but "
            f"more time on {pair.seconds.losses} ({p_value(pair.seconds.adjusted)}): "
            f"{duration(frugal)} an image, against {duration(quick)}.",
            f"Limit time as well as queries, here to {duration(seconds)}, and report both.",
            [again(each, seconds=seconds) for each in here.ranked],
        )
        return


def _stops_by_count(contender: Contender) -> bool:
    iterations = contender.run.threat_model.budget.iterations
    return bool(iterations and np.median(contender.column("iterations")) >= iterations)


def _are_two_attacks(one: Contender, other: Contender) -> bool:
    """On the same surrogates: a larger learnt one is slower, and no less fair for that."""
    first, second = one.run, other.run
    differ = (first.attack, first.parameters) != (second.attack, second.parameters)
    return differ and first.learning == second.learning


def _met_at_equal_time(couple: Sequence[Contender], everything: Sequence[Comparison]) -> bool:
    """Under a limit that matters. One that nobody reaches makes nothing equal."""
    methods, slower = {each.method for each in couple}, max(c.mean("seconds") for c in couple)

    def is_equal(other: Comparison, limit: float) -> bool:
        timed = [
            each
            for each in other.ranked
            if each.method in methods and not (each.is_transfer and _stops_by_count(each))
        ]
        binds = limit <= slower or any(c.is_transfer or c.endings["out of time"] for c in timed)
        return binds and methods == {each.method for each in timed}

    return any(
        is_equal(other, other.threat.seconds)
        for other in everything
        if other.threat.seconds and other.threat.unlimited == couple[0].threat.unlimited
    )


def _rise(contender: Contender) -> tuple[float, str] | None:
    """Its success at half of the limit that stopped it, and that limit's name, if it rose since."""
    threat, endings, end = contender.threat, contender.endings, contender.success.value
    if contender.is_transfer:
        marks, fooled = contender.marks.budgets, contender.marks.fooled
        if not (earlier := [i for i, mark in enumerate(marks) if mark <= 0.55 * marks[-1]]):
            return None
        half = fooled[:, earlier[-1]]
        # Transfer comes and goes, so a gain may be noise.
        if end > 0.95 or sign_test(fooled[:, -1] - half).p > 0.25:
            return None
        limit = "iterations" if _stops_by_count(contender) else "seconds"
    elif threat.queries and endings["out of queries"] > endings["out of time"]:
        half, limit = contender.by_image(contender.queries <= threat.queries / 2), "queries"
    elif threat.seconds and endings["out of time"]:
        half, limit = contender.by_image(contender.seconds <= threat.seconds / 2), "seconds"
    else:
        return None
    gain = end - float(half.mean()) + 1e-9
    # A query budget is the threat model's own. A transfer attack's is arbitrary, so less counts.
    part = _RISE_PART / 2 if contender.is_transfer else _RISE_PART
    is_rising = gain >= max(_RISE, _RISE_IMAGES / len(half), part * end)
    return (float(half.mean()), limit) if is_rising else None


def _also_ran_longer(contender: Contender, everything: Sequence[Comparison]) -> bool:
    """Then the longest run is the one to judge."""

    def limits(each: Contender) -> np.ndarray:
        given = each.threat.queries, each.threat.seconds, each.run.threat_model.budget.iterations
        return np.array([limit or np.inf for limit in given])

    def is_longer(other: Contender) -> bool:
        if contender.is_transfer:
            return other.mean("iterations") >= _UNEQUAL * contender.mean("iterations")
        gaps = limits(other) >= limits(contender), limits(other) > limits(contender)
        return bool(gaps[0].all() and gaps[1].any())

    return any(
        other.method == contender.method and is_longer(other)
        for comparison in everything
        if comparison.threat.unlimited == contender.threat.unlimited
        for other in comparison.ranked
    )


def _local_stops(contender: Contender) -> list[str]:
    parameters = contender.run.parameters.items()
    return [k for k, value in parameters if k.endswith("stop") and _LOCAL_SUCCESS in str(value)]


RULES = (
    Rule(
        "unequal-time",
        "Equal iterations, but unequal time",
        "Transfer attacks had about equal time",
        "An attacker pays for time, and one iteration can cost twenty times another.",
        unequal_time,
        lambda here: sum(each.is_transfer for each in here.ranked) > 1,
    ),
    Rule(
        "still-rising",
        "A curve still rising at the end",
        "No curve is still rising steeply",
        "The figure then shows where the run stopped, and not what the attack can do.",
        still_rising,
        lambda here: any(not c.is_transfer or len(c.marks.budgets) > 1 for c in here.ranked),
    ),
    Rule(
        "local-stop",
        "Stopping at local success",
        "No result rests on local success",
        "Surrogates are fooled long before the victim is.",
        local_stop,
        lambda here: any(each.run.family in ("transfer", "hybrid") for each in here.ranked),
    ),
    Rule(
        "ranking-flips",
        "A ranking that flips between queries and time",
        "No ranking hides a cost in time",
        "With no limit on time, an attack can buy few queries with any amount of computing.",
        ranking_flips,
        lambda here: any(pair.seconds for pair in here.pairs),
    ),
)
