"""A sweep from start to finish, or from where it stopped."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Run
from blackrange_attacker.runs.run import run_attack
from blackrange_attacker.sweeps.detectors import jobs_by_detector, require_apart
from blackrange_attacker.sweeps.estimate import estimate, is_finished
from blackrange_attacker.sweeps.file import Sweep, Table, read_sweep, runs_folder
from blackrange_attacker.sweeps.jobs import Job, expand
from blackrange_attacker.sweeps.outcome import Outcome, SweepObserver, attempt
from blackrange_attacker.sweeps.plans import with_plans
from blackrange_attacker.sweeps.stage import Stage, staged
from blackrange_shared.errors import BlackrangeError, UsageError

_MARK = ".sweep"
_FOLDERS = ("runs", "plans", "server", "scenario", "victims")


def run_sweep(
    sweep: Sweep | Path | str,
    out: Path | str,
    *,
    only: Sequence[str] = (),
    scheduler: str | None = None,
    observer: SweepObserver | None = None,
) -> list[Outcome]:
    """Fill `out`/runs with a folder for each job. The same call resumes.

    A job that fails has an `error` in its outcome, and the others go on.
    """
    sweep = sweep if isinstance(sweep, Sweep) else read_sweep(sweep)
    with opened(sweep, Path(out), only, observer or SweepObserver()) as ready:
        return ready.run(scheduler)


def with_copies(
    sweep: Sweep, out: Path, names: Sequence[str], changes: Table
) -> tuple[Sweep, list[str]]:
    """The sweep with changed copies of some of its finished runs, and the copies' names."""
    copies = []
    for name in names:
        run = RunFolder(runs_folder(out) / Path(name).name).run()
        key = {"key": run.sweep.key if run.sweep else None}
        copies.append(dict.fromkeys(sweep.defaults) | run.settings | key | changes)
    added = expand(sweep.model_copy(update={"runs": copies}), out).jobs
    return sweep.model_copy(update={"runs": sweep.runs + copies}), [job.name for job in added]


@dataclass(frozen=True)
class OpenSweep:
    """The victim is up, and the images are screened."""

    jobs: list[Job]
    stage: Stage
    runs: Path
    observer: SweepObserver

    def run(self, scheduler: str | None = None) -> list[Outcome]:
        finished = {job.name for job in self.jobs if is_finished(RunFolder(self.runs / job.name))}
        to_do = [job for job in self.jobs if job.name not in finished]
        watched = jobs_by_detector(to_do, self.stage)
        if scheduler is not None or not self.stage.can_forget:
            require_apart(watched)
        if scheduler is None:
            ending = self._one_at_a_time(self.jobs, {job.name for job in chain(*watched)})
        else:
            from blackrange_attacker.sweeps.cluster import on_cluster

            # A finished run only has its inputs checked, which is not worth sending it for.
            ending = chain(
                self._one_at_a_time([job for job in self.jobs if job.name in finished], set()),
                on_cluster(scheduler, to_do, self.stage, self.runs, self.observer.setting_up),
            )
        outcomes = {}
        for outcome in ending:
            outcomes[outcome.job.name] = outcome
            self.observer.ended(outcome)
        return [outcomes[job.name] for job in self.jobs]

    def _one_at_a_time(self, jobs: Sequence[Job], watched: set[str]) -> Iterator[Outcome]:
        for job in jobs:
            yield Outcome(job, self.runs / job.name, *attempt(partial(self._run_here, job)))
            if job.name in watched and self.stage.can_forget:
                self.stage.forget_queries()

    def _run_here(self, job: Job) -> Run:
        access = self.stage.access(job.key)
        with self.observer.following(job) as observer:
            folder = self.runs / job.name
            return run_attack(job.settings, access, folder, observer, origin=job.origin)


@contextmanager
def opened(
    sweep: Sweep, out: Path, only: Sequence[str], observer: SweepObserver
) -> Iterator[OpenSweep]:
    jobs, chosen = plan_sweep(sweep, out, only, observer)
    with ExitStack() as stack:
        runs_folder(out).mkdir(parents=True, exist_ok=True)
        (out / _MARK).touch()
        try:
            stack.enter_context(FileLock(out / ".lock").acquire(blocking=False))
        except Timeout:
            raise BlackrangeError(f"Another sweep is writing to {out}.") from None
        stage = stack.enter_context(staged(sweep, jobs, out, observer.setting_up))
        # For all jobs, so that --only changes no plan.
        jobs = with_plans(jobs, stage, sweep.seed, out / "plans", observer.setting_up)
        jobs = [job for job in jobs if job.name in chosen]
        yield OpenSweep(jobs, stage, runs_folder(out), observer)


def plan_sweep(
    sweep: Sweep, out: Path, only: Sequence[str], observer: SweepObserver
) -> tuple[list[Job], set[str]]:
    """All jobs, and the names of those that `only` matches. It writes and sends nothing."""
    if out.is_file():
        raise UsageError(f"--out {out} is a file.")
    taken = [name for name in _FOLDERS if any((out / name).glob("*"))]
    if taken and not (out / _MARK).exists():
        raise UsageError(f"{out / taken[0]} is not a sweep's. Give a new folder as --out.")
    expansion = expand(sweep, out)
    chosen = [
        job
        for job in expansion.jobs
        if any(fnmatchcase(job.name, f"*{pattern}*") for pattern in only or [""])
    ]
    if not chosen:
        raise UsageError("--only matches no run's name. --dry-run lists them.")
    observer.planned(estimate(chosen, sweep, out), expansion.left_out)
    return expansion.jobs, {job.name for job in chosen}
