"""Keeps a detector from holding one run's queries against another."""

from collections import defaultdict
from collections.abc import Sequence

from blackrange_attacker.runs.preparation import clients_for
from blackrange_attacker.sweeps.jobs import Job
from blackrange_attacker.sweeps.stage import Stage
from blackrange_attacker.victim.referee import Referee
from blackrange_shared.errors import UsageError
from blackrange_shared.feedback import NONE


def jobs_by_detector(jobs: Sequence[Job], stage: Stage) -> list[list[Job]]:
    """For each detector that refuses queries, the jobs that meet it."""
    views = defaultdict(list)
    for job in jobs:
        if job.intent.feedback != NONE:
            views[job.settings.model, job.key, job.intent.feedback].append(job)
    groups: dict[tuple[str, str | None], list[Job]] = defaultdict(list)
    with stage.access(None).connect() as connection:
        for (model, key, feedback), meeting in views.items():
            access = stage.access(key)
            attacker, referee = clients_for(access, connection, feedback, model)
            if attacker and referee.is_order_dependent(model):
                as_nobody = access.referee(connection)
                on_model = as_nobody is not None and Referee(as_nobody).is_order_dependent(model)
                groups[model, None if on_model else attacker.usage.key] += meeting
    return list(groups.values())


def require_apart(groups: Sequence[Sequence[Job]]) -> None:
    for first, *others in groups:
        if others:
            raise UsageError(
                f"{first.name} and {others[0].name} meet one detector, which would refuse each "
                "for the other's queries. Give each a key, or a model's name, with a detector of "
                "its own. Only a serial sweep on its own victim, with no redis, can clear one."
            )
