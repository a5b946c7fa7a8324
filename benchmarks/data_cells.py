"""The tables of docs/benchmarks-data.md, from the folders of the two sweeps.

python benchmarks/data_cells.py runs/threat-models runs/data-ablation
"""

import argparse
import math
from itertools import product
from pathlib import Path

from blackrange_attacker.learning.plan import usual_lesson
from blackrange_attacker.report.building import build_report
from blackrange_attacker.report.payback import images_to_repay
from blackrange_shared.feedback import Level

QUALITIES = ("none", "partial", "complete")
QUANTITIES = ("insufficient", "sufficient")
FEEDBACKS = ("none", "hard-label", "top-1", "full-vector")
# The cells of the paper's Table I with no published attack.
EMPTY = {
    *product(FEEDBACKS, ("none", "partial"), ["sufficient"]),
    *product(("hard-label", "top-1"), ["partial"], ["insufficient"]),
    *product(["top-1"], ["complete"], QUANTITIES),
}


def contenders(folder):
    return [each for comparison in build_report([folder]).comparisons for each in comparison.ranked]


def lesson_of(contender):
    return contender.run.learning.method if contender.run.learning else None


def find(everyone, feedback, lesson, cell=None):
    (found,) = (
        each
        for each in everyone
        if (str((threat := each.run.threat_model).feedback), lesson_of(each)) == (feedback, lesson)
        and ((threat.data_quality, threat.data_quantity) if each.run.data else None) == cell
    )
    return found


def success(contender):
    rate = contender.success
    return f"{rate.value:.0%} ({100 * rate.low:.0f}–{100 * rate.high:.0f})"


def outcome(contender):
    if contender.is_transfer:
        return success(contender)
    return f"{success(contender)}, {contender.mean_queries.value:.0f}"


def gains(contender, baseline):
    """Times the baseline's success, and times fewer queries an image."""
    fewer = (
        1 if contender.is_transfer else baseline.mean_queries.value / contender.mean_queries.value
    )
    return contender.success.value / (baseline.success.value or math.nan), fewer


def gain(contender, baseline):
    more, fewer = gains(contender, baseline)
    text = f"{more:.2f}×" if contender.is_transfer else f"{more:.2f}×, {fewer:.2f}×"
    return f"**{text}**" if max(more, fewer) >= 2 else text


def table(*rows):
    print(
        "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])
    )
    print()


def cells(everyone):
    met = {None: 0, "synthesise": 0}
    for feedback in FEEDBACKS:
        asks = feedback != "none"
        bases = {name: find(everyone, feedback, name) for name in met if asks or not name}
        for each in bases.values():
            repaid = images_to_repay(each, bases[None], "queries")
            print(
                f"{feedback}, {each.label}, n = {each.images}: {outcome(each)}; repaid {repaid}\n"
            )
        header = ["Data", "Its own method", "The other quantity's", "Gain"]
        rows = [header + ["Repaid at", "Gain on `synthesise`"] * asks]
        for cell in product(QUALITIES, QUANTITIES):
            own, other = (
                find(everyone, feedback, usual_lesson(cell[0], each, Level.parse(feedback)), cell)
                for each in sorted(QUANTITIES, key=lambda each: each != cell[1])
            )
            empty = (feedback, *cell) in EMPTY
            row = [
                "/".join(cell) + " ∅" * empty,
                outcome(own),
                outcome(other),
                gain(own, bases[None]),
            ]
            if asks:
                repaid = images_to_repay(own, bases[None], "queries")
                row += [str(repaid).replace("inf", "never"), gain(own, bases["synthesise"])]
            rows.append(row)
            for name in met:
                met[name] += empty and max(gains(own, bases.get(name, bases[None]))) >= 2
        table(*rows)
    for name, count in met.items():
        print(f"Empty cells with a gain of 2 on {name or 'no learning'}: {count} of {len(EMPTY)}")
    for each in everyone:
        if lesson_of(each) == "generator":
            print(f"generator: {outcome(each)}")


def ablation(everyone):
    rows = [["Feedback", "Quality", "0", "10", "100", "1,000", "All"]]
    for feedback, quality in product(("none", "hard-label"), QUALITIES):
        series = [
            each
            for each in everyone
            if str(each.run.threat_model.feedback) == feedback
            and (each.run.data is None or each.run.threat_model.data_quality == quality)
        ]
        series.sort(key=lambda each: each.run.data.images if each.run.data else 0)
        rows.append([feedback, quality, *map(success, series)])
    print(f"\nn = {everyone[0].images}\n")
    table(*rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", type=Path)
    parser.add_argument("ablation", type=Path, nargs="?")
    folders = parser.parse_args()
    cells(contenders(folders.cells))
    if folders.ablation:
        ablation(contenders(folders.ablation))
