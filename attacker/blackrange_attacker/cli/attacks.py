"""`blackrange attacks`."""

import json
from dataclasses import asdict
from typing import Annotated, get_args

from typer import Option


def attacks(as_json: Annotated[bool, Option("--json", help="For programs.")] = False) -> None:
    """List the attacks, and what each needs."""
    from rich.console import Console
    from rich.table import Table

    from blackrange_attacker.attacks.definition import GoalKind
    from blackrange_attacker.attacks.registry import all_attacks

    listed = all_attacks().values()
    if as_json:
        documents = [
            {
                "name": attack.name,
                "family": attack.family,
                "feedback": str(attack.feedback),
                "feedback_by_goal": {
                    goal: str(attack.least_feedback(goal)) for goal in attack.goals
                },
                "norms": attack.norms,
                "goals": attack.goals,
                "budget": asdict(attack.budget),
                "source": attack.source,
            }
            for attack in listed
        ]
        print(json.dumps(documents, indent=2))
        return
    goals = get_args(GoalKind)
    table = Table("Attack", "Family", *map(str.title, goals), "Norms", "Source", box=None)
    table.caption = (
        "Under each goal stands the least feedback that the attack needs for it. `auto` chooses "
        "for you, and TRANSFER+QUERY, such as glimpse+squeeze, starts one attack from another."
    )
    for column in table.columns[:-1]:
        column.no_wrap = True
    for attack in listed:
        cells = [str(attack.least_feedback(g)) if g in attack.goals else "-" for g in goals]
        table.add_row(attack.name, attack.family, *cells, " ".join(attack.norms), attack.source)
    Console(markup=False).print(table)
