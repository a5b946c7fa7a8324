"""A sweep's jobs on a Dask cluster. Inputs and run folders travel with the tasks."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from distributed import Client, as_completed

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Origin
from blackrange_attacker.runs.run import run_attack
from blackrange_attacker.runs.settings import PATHS, Settings
from blackrange_attacker.sweeps.jobs import Job, local_path
from blackrange_attacker.sweeps.outcome import Outcome, attempt
from blackrange_attacker.sweeps.parcels import move_paths, pack, replace_run, unpack
from blackrange_attacker.sweeps.stage import Stage
from blackrange_attacker.victim.access import Access
from blackrange_shared.errors import BlackrangeError, UsageError

# Torch's seeds and thread pools belong to the process, so a worker's threads take turns.
_ONE_JOB = threading.Lock()


@dataclass(frozen=True)
class _Order:
    """A job as a worker gets it. The paths are the sweep's, and `files` lists them."""

    name: str
    settings: Settings
    origin: Origin
    access: Access
    files: list[Path]


def on_cluster(
    address: str, jobs: Sequence[Job], stage: Stage, runs: Path, say: Callable[[str], None]
) -> Iterator[Outcome]:
    if stage.access(None).api is not None:
        raise UsageError("An API's query cap is counted on one machine, so give no --scheduler.")
    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BlackrangeError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):

        @cache
        def parcel(path: Path) -> Any:
            # A task and not scattered data, so that the scheduler can replace a dead worker's copy.
            return client.submit(bytes, pack(path), pure=False)

        if jobs and not client.nthreads():
            say("Waiting for a worker")
        waiting = {}
        for job in jobs:
            access, folder = stage.access(job.key), runs / job.name
            order = _Order(job.name, job.settings, job.origin, access, _files(job.settings, access))
            try:
                parcels = [parcel(path) for path in order.files]
                earlier = pack(folder) if folder.exists() else None
            except (BlackrangeError, OSError) as error:
                yield Outcome(job, folder, None, str(error))
            else:
                waiting[client.submit(_work, order, parcels, earlier, pure=False)] = job
        for future in as_completed(list(waiting), loop=client.loop):
            job = waiting.pop(future)
            yield _received(job, runs / job.name, future)


def _files(settings: Settings, access: Access) -> list[Path]:
    paths = [getattr(settings, name) for name in PATHS]
    paths += [access.keys_file, *map(local_path, settings.surrogates)]
    return list(dict.fromkeys(filter(None, paths)))


def _received(job: Job, folder: Path, future: Any) -> Outcome:
    try:
        parcel, error = future.result()
    except Exception as lost:  # such as a job that killed every worker that it was given to
        return Outcome(job, folder, None, f"The cluster lost it: {lost}")
    finally:
        future.release()
    if parcel is None:
        return Outcome(job, folder, None, error)
    replace_run(parcel, folder)
    run = RunFolder(folder).run()
    return Outcome(job, folder, run if run.finished else None, error)


def _work(
    order: _Order, parcels: list[bytes], earlier: bytes | None
) -> tuple[bytes | None, str | None]:
    """On a worker. Gives the run folder if there is one, and what went wrong."""
    with _ONE_JOB, TemporaryDirectory(prefix="blackrange-") as scratch:
        here = {}
        for index, (path, parcel) in enumerate(zip(order.files, parcels, strict=True)):
            here[path] = Path(scratch, str(index), path.name)
            unpack(parcel, here[path].parent)
        folder, sittings = RunFolder(Path(scratch, order.name)), 0
        if earlier is not None:
            unpack(earlier, Path(scratch))
        if folder.exists():
            move_paths(folder, here)
            sittings = len(folder.run().sittings)

        settings = _moved(order.settings, here)
        keys_file = order.access.keys_file
        access = order.access.model_copy(update={"keys_file": keys_file and here[keys_file]})
        _, error = attempt(lambda: run_attack(settings, access, folder.path, origin=order.origin))
        if not folder.exists():
            return None, error
        run = folder.run()
        for sitting in run.sittings[sittings:]:
            sitting.contended = True
        folder.write_run(run)
        move_paths(folder, {copy: path for path, copy in here.items()})
        return pack(folder.path), error


def _moved(settings: Settings, here: dict[Path, Path]) -> Settings:
    paths = {name: here.get(getattr(settings, name)) for name in PATHS}
    surrogates = tuple(
        name.replace(str(path), str(here[path]), 1) if (path := local_path(name)) else name
        for name in settings.surrogates
    )
    return settings.model_copy(update=paths | {"surrogates": surrogates})
