"""The most that a job can cost, from its budgets alone."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.sweeps.jobs import Job
from blackrange_shared.image_folders import find_images


@dataclass(frozen=True)
class Estimate:
    """For the images that are still to do. None where the job sets no bound."""

    job: Job
    finished: bool
    images: int | None
    queries: int | None
    local_seconds: float | None


def estimate(jobs: list[Job], runs: Path, scenario_images: int | None) -> list[Estimate]:
    @cache
    def images_in(folder: Path) -> int | None:
        is_to_be_built = folder.is_relative_to(runs.parent.resolve()) and not folder.exists()
        return scenario_images if is_to_be_built else len(find_images(folder))

    estimates = []
    for job in jobs:
        settings, budget, folder = job.settings, job.intent.budget, RunFolder(runs / job.name)
        if folder.exists() and folder.run().finished:
            estimates.append(Estimate(job, True, 0, 0, 0))
            continue
        present = images_in(settings.images)
        bounds = [present and present - settings.offset, settings.limit, settings.count]
        if (images := min(filter(None, bounds), default=None)) is None:
            estimates.append(Estimate(job, False, None, None, None))
            continue
        images = max(images - sum(result.status != "skipped" for result in folder.results()), 0)
        queries = 0 if job.intent.attack.family == "transfer" else budget.queries
        estimates.append(
            Estimate(
                job,
                False,
                images,
                None if queries is None else images * queries,
                None if budget.seconds is None else images * budget.seconds,
            )
        )
    return estimates
