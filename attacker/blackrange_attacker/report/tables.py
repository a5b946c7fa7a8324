"""A threat model's figures as rows of text, for the page, Markdown and LaTeX alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from blackrange_attacker.report import intervals
from blackrange_attacker.report.comparisons import Comparison
from blackrange_attacker.report.contenders import Contender
from blackrange_attacker.report.intervals import Estimate
from blackrange_attacker.report.pairs import Pair
from blackrange_attacker.report.payback import images_to_repay
from blackrange_attacker.report.significance import SignTest
from blackrange_attacker.report.threats import describe_feedback
from blackrange_attacker.report.wording import (
    counted,
    duration,
    listed,
    money,
    number,
    p_value,
    percent,
    percent_range,
    points,
    whole_range,
)

# With more, only the leader's pairs are shown. All are corrected for, and exported.
_MOST_PAIRS = 28
_ENDINGS = {"out of queries": "ran out of queries", "out of time": "ran out of time"}


@dataclass(frozen=True)
class Cell:
    text: str = "–"
    detail: str = ""
    bar: Estimate | None = None
    strong: bool = False


@dataclass(frozen=True)
class Row:
    cells: list[Cell]
    contender: Contender | None = None
    # A row from another threat model, which stands beside the ranking.
    home: Comparison | None = None


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[Row]


def results_table(comparison: Comparison) -> Table:
    everyone = comparison.contenders + [each.contender for each in comparison.baselines]
    columns: dict[str, Callable[[Contender], Cell]] = {"Success": success_cell}
    if comparison.threat.asks:
        columns |= {"Median queries": median_cell, "Mean queries": _mean_cell}
    columns["Local seconds"] = _seconds_cell
    if comparison.threat.asks and any(each.rate_limit or each.price for each in comparison.ranked):
        columns["Median at the key's terms"] = _terms_cell
    columns["Failures"] = _failures_cell

    def row(contender: Contender, name: Cell, home: Comparison | None = None) -> Row:
        cells = [cell(contender) if contender.outcomes else Cell() for cell in columns.values()]
        standing = [_standing(comparison, contender)] if len(everyone) > 1 else []
        return Row([name, *cells, *standing], contender, home)

    rows = [row(each, Cell(each.label, _tags(each))) for each in comparison.contenders]
    for baseline in comparison.baselines:
        contender, home = baseline.contender, baseline.home
        cut = "" if home.threat.budget == comparison.threat.budget else ", held to this budget"
        about = f"{home.name}: {home.threat.means}{'' if contender.is_transfer else cut}"
        rows.append(row(contender, Cell(contender.label, about), home))
    last = ["Beside the first row"] if len(everyone) > 1 else []
    return Table("Results", ["Attack", *columns, *last], rows)


def side_tables(comparison: Comparison) -> list[Table]:
    tables = [
        _one_off_table(comparison),
        _other_victims_table(comparison),
        _tests_table(comparison),
    ]
    return [table for table in tables if table.rows]


def success_cell(contender: Contender) -> Cell:
    success = contender.success
    return Cell(percent(success.value), percent_range(success), success)


def median_cell(contender: Contender) -> Cell:
    if contender.is_transfer:
        return Cell(detail="no queries")
    median = contender.median_queries
    if math.isinf(median.value):
        # Failures that ran out of time show only that they need more than they had spent.
        spent = np.minimum(contender.queries, contender.column("queries"))
        known = intervals.median(spent, contender.weights).value
        return Cell(f"> {number(math.floor(known))}", "under half succeed")
    if math.isinf(median.high):
        least = f"{number(median.low)} or more" if median.low else "too few for a range"
        return Cell(number(median.value), least)
    return Cell(number(median.value), whole_range(median))


def _mean_cell(contender: Contender) -> Cell:
    if contender.is_transfer:
        return Cell()
    mean = contender.mean_queries
    limits = whole_range(mean) if contender.threat.queries else ""
    return Cell(number(mean.value), limits)


def _seconds_cell(contender: Contender) -> Cell:
    details = ["on a busy machine"] if contender.contended else []
    if contender.is_transfer:
        details.append(counted(contender.mean("iterations"), "iteration"))
    return Cell(number(contender.mean("seconds")), ", ".join(details))


def _terms_cell(contender: Contender) -> Cell:
    median, rate, price = contender.median_queries.value, contender.rate_limit, contender.price
    if contender.is_transfer or math.isinf(median) or not (rate or price):
        return Cell()
    return Cell(*_at_terms(median, contender))


def _at_terms(queries: float, contender: Contender) -> tuple[str, str]:
    rate, price = contender.rate_limit, contender.price
    terms = [duration(queries / rate)] if rate else []
    terms += [f"costs {money(queries * price)}"] if price else []
    return ", ".join(terms), f"at {number(rate)} queries a second" if rate else ""


def _failures_cell(contender: Contender) -> Cell:
    failures = [
        f"{n:,} {_ENDINGS.get(why, why)}"
        for why, n in contender.endings.most_common()
        if why != "success"
    ]
    return Cell("", ", ".join(failures) or "none")


def _tags(contender: Contender) -> str:
    run, means = contender.run, contender.threat.means
    tags = [] if contender.finished else ["UNFINISHED"]
    tags.append(counted(contender.images, "image"))
    if len(contender.seeds) > 1:
        tags[-1] += f" × {len(contender.seeds)} seeds"
    if run.name:
        tags.append(run.attack)
    if run.learning:
        tags.append(f"learns by {run.learning.method}")
    if run.adapt:
        tags.append(f"adapts by {listed(run.adapt)}")
    if contender.feedback_used != means.feedback:
        tags.append(f"uses {describe_feedback(contender.feedback_used)}")
    if means.data and not contender.uses_data:
        tags.append("ignores the data")
    if run.order_dependent:
        tags.append("order-dependent")
    return ", ".join(tags)


def _standing(comparison: Comparison, contender: Contender) -> Cell:
    if contender is comparison.leader:
        return Cell("")
    if not contender.is_ranked or not comparison.ranked:
        return Cell("not ranked")
    if (pair := comparison.against_leader(contender)) is None:
        return Cell("not paired", "other images or targets")
    tests = [(pair.success, "less success", "more success")]
    if pair.queries:
        tests.append((pair.queries, "more queries", "fewer queries"))
    for test, behind, ahead in tests:
        if test.side:
            return Cell(behind if test.side > 0 else ahead, p_value(test.adjusted), strong=True)
    return Cell("not told apart", p_value(min(test.adjusted for test, *_ in tests)))


def _one_off_table(comparison: Comparison) -> Table:
    baseline = comparison.without_data()

    def cells(learner: Contender, cost: str, one_off: float) -> list[Cell]:
        if not one_off:
            return [Cell("0"), Cell(number(learner.spent(cost))), Cell()]
        terms = _at_terms(one_off, learner)[0] if cost == "queries" else ""
        spread = learner.spent(cost) + one_off / learner.images
        repaid = Cell(detail="no baseline")
        if baseline and (cost == "seconds" or not baseline.is_transfer):
            images = images_to_repay(learner, baseline, cost)
            when = counted(images, "image") if math.isfinite(images) else "never"
            repaid = Cell(when, f"against {baseline.label}")
        return [
            Cell(number(one_off), terms),
            Cell(number(spread), f"spread over {learner.images:,}"),
            repaid,
        ]

    costs = ["queries", "seconds"] if comparison.threat.asks else ["seconds"]
    rows = [
        Row(
            [Cell(each.label)]
            + [c for cost in costs for c in cells(each, cost, getattr(each, f"one_off_{cost}"))]
        )
        for each in comparison.ranked
        if each.run.learning
    ]
    heads = ("One-off {}", "{} an image, with them", "Repaid in {} after")
    return Table(
        "One-off costs", ["Attack", *(h.format(c).capitalize() for c in costs for h in heads)], rows
    )


def _other_victims_table(comparison: Comparison) -> Table:
    scored = [each for each in comparison.ranked if each.run.also_scored_on]
    victims = list(dict.fromkeys(v.name for each in scored for v in each.run.also_scored_on))

    def cell(contender: Contender, victim: str) -> Cell:
        runs = (source.run for source in contender.sources)
        if not all(victim in [other.name for other in run.also_scored_on] for run in runs):
            return Cell()
        fooled = np.array([outcome.fooled.get(victim, False) for outcome in contender.outcomes])
        rate = intervals.bounded_mean(contender.by_image(fooled))
        return Cell(percent(rate.value), percent_range(rate))

    rows = [Row([Cell(each.label), *(cell(each, name) for name in victims)]) for each in scored]
    return Table("The same pictures on other victims", ["Attack", *victims], rows)


def _tests_table(comparison: Comparison) -> Table:
    pairs: Sequence[Pair] = comparison.pairs
    if len(pairs) > _MOST_PAIRS:
        pairs = [pair for pair in pairs if pair.first is comparison.leader]
    beside = (comparison.against_leader(each.contender) for each in comparison.baselines)
    pairs = [*pairs, *filter(None, beside)]
    costs = any(pair.queries for pair in pairs)

    def cell(test: SignTest | None) -> Cell:
        if test is None:
            return Cell()
        return Cell(
            f"{test.wins:,} : {test.losses:,}", p_value(test.adjusted), strong=bool(test.side)
        )

    def row(pair: Pair) -> Row:
        gain, apart = pair.gain, "" if pair in comparison.pairs else ", which has less"
        return Row(
            [
                Cell(pair.first.label, f"against {pair.second.label}{apart}"),
                Cell(f"{pair.images:,}"),
                Cell(f"{points(gain.value)} points", f"{points(gain.low)} to {points(gain.high)}"),
                cell(pair.success),
                *([cell(pair.queries), cell(pair.seconds)] if costs else []),
            ]
        )

    columns = ["Pair", "Shared images", "Gain in success", "Wins in success"]
    columns += ["Wins in queries", "Wins in time"] if costs else []
    return Table("Paired tests", columns, list(map(row, pairs)))
