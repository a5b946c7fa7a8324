"""Files and run folders as bytes, for machines that share no disk."""

import io
import json
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Run
from blackrange_shared.errors import UsageError

# A parcel is held in memory, here and on the scheduler.
MOST_BYTES = 2 << 30


def pack(path: Path) -> bytes:
    """A file or a folder, under its own name. Links are followed."""
    stream = io.BytesIO()

    def within_limit(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if stream.tell() + member.size > MOST_BYTES:
            raise UsageError(f"{path} is over {MOST_BYTES >> 30} GB, the most sent to a cluster.")
        return member

    with tarfile.open(fileobj=stream, mode="w", dereference=True) as archive:
        archive.add(path, path.name, filter=within_limit)
    return stream.getvalue()


def unpack(parcel: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(parcel)) as archive:
        archive.extractall(folder, filter="data")


def replace_run(parcel: bytes, target: Path) -> None:
    """A kill leaves the old folder or the new one whole, at worst under a hidden name."""
    arriving, leaving = target.with_name(".arriving"), target.with_name(f".{target.name}.old")
    for leftover in (arriving, leaving):
        shutil.rmtree(leftover, ignore_errors=True)
    unpack(parcel, arriving)
    if target.exists():
        target.rename(leaving)
    (arriving / target.name).rename(target)
    for leftover in (arriving, leaving):
        shutil.rmtree(leftover, ignore_errors=True)


def move_paths(folder: RunFolder, moves: Mapping[Path, Path]) -> None:
    """Rewrite the paths that a run records, as if it had been made with the others."""
    text = folder.run().model_dump_json()
    # The longest first, as a labels file may lie inside the images' folder.
    for old in sorted(moves, key=lambda path: -len(str(path))):
        text = text.replace(_in_json(old), _in_json(moves[old]))
    folder.write_run(Run.model_validate_json(text))


def _in_json(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)[1:-1]
