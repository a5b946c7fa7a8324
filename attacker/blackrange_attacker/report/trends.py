"""One attack across threat models that differ in one amount: of data, or of ε."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blackrange_attacker.report.comparisons import Comparison
from blackrange_attacker.report.contenders import Contender
from blackrange_attacker.report.curves import MOST_LINES, Chart, Line
from blackrange_attacker.report.threats import OVERLAPS, Threat, describe_feedback
from blackrange_attacker.report.wording import listed, number, slug

_Points = dict[float, Contender]


@dataclass(frozen=True)
class Trend:
    title: str
    subtitle: str
    chart: Chart


def data_trends(comparisons: Sequence[Comparison]) -> Iterator[Trend]:
    """A chart for each quality and feedback. At no data stands the baseline that ignores it."""
    groups: dict[Threat, list[Comparison]] = defaultdict(list)
    for comparison in comparisons:
        if any(each.uses_data for each in comparison.ranked):
            groups[comparison.threat.at_any_amount].append(comparison)
    for threat, members in groups.items():
        points: dict[str, _Points] = defaultdict(dict)
        for comparison in members:
            for each in comparison.ranked:
                if each.uses_data:
                    points[each.label].setdefault(comparison.threat.means.images, each)
        amounts = sorted({amount for line in points.values() for amount in line})
        if len(amounts) < 2:
            continue
        lines = _lines(points)
        ticks = {amount: number(amount) for amount in amounts}
        if baseline := next(filter(None, (each.without_data() for each in members)), None):
            none = amounts[0] / max(amounts[-1] / amounts[0], 16) ** 0.25
            flat = dict.fromkeys([none, amounts[-1]], baseline)
            lines.append(replace(_line(f"{baseline.label}, no data", 0, flat), is_baseline=True))
            ticks = {none: "none"} | ticks
        title = f"{OVERLAPS[threat.means.quality]}, {describe_feedback(threat.means.feedback)}"
        name = f"data-{members[0].name.lower()}-{slug(title)}"
        chart = Chart(name, "Images that the attacker has", lines, ticks=ticks)
        yield Trend(title.capitalize(), _subtitle(f"{threat.aim}, {threat.budget}", members), chart)


def eps_trends(comparisons: Sequence[Comparison]) -> Iterator[Trend]:
    groups: dict[Threat, list[Comparison]] = defaultdict(list)
    for comparison in comparisons:
        threat = comparison.threat
        groups[replace(threat, aim=replace(threat.aim, eps=0))].append(comparison)
    for threat, members in groups.items():
        aim, points = threat.aim, defaultdict[str, _Points](dict)
        scale, unit = (255, "grey levels of 255") if aim.norm == "linf" else (1, "L2")
        for comparison in members:
            for each in comparison.ranked:
                points[each.label][round(comparison.threat.aim.eps * scale, 6)] = each
        if any(len(line) > 1 for line in points.values()):
            ticks = {eps: number(eps) for line in points.values() for eps in line}
            chart = Chart(
                f"eps-{members[0].name.lower()}", f"ε ({unit})", _lines(points), ticks=ticks
            )
            about = _subtitle(f"{aim.victim}, {aim.goal}, {threat.budget}", members)
            yield Trend(str(threat.means).capitalize(), about, chart)


def _subtitle(about: str, members: Sequence[Comparison]) -> str:
    return f"{about}. From {listed((each.name for each in members), 8)}."


def _lines(points: dict[str, _Points]) -> list[Line]:
    labels = sorted(sorted(points, key=lambda label: -len(points[label]))[:MOST_LINES])
    return [_line(label, style, points[label]) for style, label in enumerate(labels)]


def _line(label: str, style: int, points: _Points) -> Line:
    places = sorted(points)
    rates = [points[place].success for place in places]
    columns = np.array([(rate.value, rate.low, rate.high) for rate in rates]).T
    return Line(label, style, False, np.array(places), columns[0], columns[1], columns[2], "points")
