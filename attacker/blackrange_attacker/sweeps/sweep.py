"""A sweep from start to finish, or from where it stopped."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Run
from blackrange_attacker.runs.run import run_attack
from blackrange_attacker.sweeps.estimate import estimate
from blackrange_attacker.sweeps.file import Sweep, Table, read_sweep
from blackrange_attacker.sweeps.jobs import Job, expand
from blackrange_attacker.sweeps.outcome import Outcome, SweepObserver, attempt
from blackrange_attacker.sweeps.plans import with_plans
from blackrange_attacker.sweeps.stage import Stage, staged
from blackrange_shared.errors import BlackrangeError, UsageError

_RUNS = "runs"
_LOCK = ".sweep"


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
        run = RunFolder(out / _RUNS / Path(name).name).run()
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
        ending = self._one_at_a_time()
        if scheduler is not None:
            from blackrange_attacker.sweeps.cluster import on_cluster

            ending = on_cluster(scheduler, self.jobs, self.stage, self.runs)
        outcomes = {}
        for outcome in ending:
            outcomes[outcome.job.name] = outcome
            self.observer.ended(outcome)
        return [outcomes[job.name] for job in self.jobs]

    def _one_at_a_time(self) -> Iterator[Outcome]:
        for job in self.jobs:
            folder = RunFolder(self.runs / job.name)
            sittings = len(folder.run().sittings) if folder.exists() else 0
            yield Outcome(job, folder.path, *attempt(partial(self._run_here, job)))
            run = folder.run() if folder.exists() else None
            if run and run.defences and run.order_dependent and len(run.sittings) > sittings:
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
        out.mkdir(parents=True, exist_ok=True)
        (out / _RUNS).mkdir(exist_ok=True)
        try:
            stack.enter_context(FileLock(out / _LOCK).acquire(blocking=False))
        except Timeout:
            raise BlackrangeError(f"Another sweep is writing to {out}.") from None
        stage = stack.enter_context(staged(sweep, jobs, out, observer.setting_up))
        # For all jobs, so that --only changes no plan.
        jobs = with_plans(jobs, stage, sweep.seed, out / "plans", observer.setting_up)
        yield OpenSweep([job for job in jobs if job.name in chosen], stage, out / _RUNS, observer)


def plan_sweep(
    sweep: Sweep, out: Path, only: Sequence[str], observer: SweepObserver
) -> tuple[list[Job], set[str]]:
    """All jobs, and the names of those that `only` matches. It writes and sends nothing."""
    if out.is_file() or (any(out.glob("[!.]*")) and not (out / _RUNS).is_dir()):
        raise UsageError(f"{out} holds other files. Give a new or empty folder as --out.")
    expansion = expand(sweep, out)
    chosen = [
        job
        for job in expansion.jobs
        if any(fnmatchcase(job.name, f"*{pattern}*") for pattern in only or [""])
    ]
    if not chosen:
        raise UsageError("--only matches no run's name. --dry-run lists them.")
    test_images = sweep.scenario.test if sweep.scenario else None
    observer.planned(estimate(chosen, out / _RUNS, test_images), expansion.left_out)
    return expansion.jobs, {job.name for job in chosen}
