"""The data that an attacker brings, and the cell of the taxonomy that it stands in."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import xxhash

from blackrange_attacker.data.cells import DataQuality, DataQuantity
from blackrange_attacker.data.manifest import MANIFEST, Manifest, read_manifest
from blackrange_shared.errors import UsageError
from blackrange_shared.image_folders import find_images
from blackrange_shared.training.examples import class_of, digest_of_files, require_room
from blackrange_shared.training.recipe import weights_name
from blackrange_shared.wire import ModelDetails


@dataclass(frozen=True)
class Auxiliary:
    folder: Path
    files: Sequence[PurePosixPath]
    digest: str
    quality: DataQuality
    quantity: DataQuantity
    # The scenario whose manifest gives the cell. None where the user declared it.
    scenario: str | None

    @property
    def images(self) -> int:
        return len(self.files)

    @property
    def declared(self) -> bool:
        return self.scenario is None


def open_auxiliary(
    folder: Path,
    quality: DataQuality | None,
    quantity: DataQuantity | None,
    victim: ModelDetails,
    limit: int | None = None,
) -> Auxiliary:
    """`quality` and `quantity` are what the user declared, if anything. `limit` takes only so many
    of the images."""
    everything = find_images(folder)
    _refuse_others_parts(folder, {folder / above for file in everything for above in file.parents})
    manifest = read_manifest(folder)
    if manifest and manifest.digest != digest_of_files(folder, everything):
        raise UsageError(
            f"The images in {folder} are not those of its {MANIFEST}. Build the scenario again, "
            "or delete that file and declare --data-quality and --data-quantity."
        )
    files, scenario = _balanced(everything, limit), None
    if manifest and manifest.overlap and _is_about(manifest, victim):
        cell = manifest.overlap.quality, manifest.overlap.quantity(len(files))
        if quality not in (None, cell[0]) or quantity not in (None, cell[1]):
            raise UsageError(
                f"{folder} is {'/'.join(cell)} by its manifest. "
                "Leave out --data-quality and --data-quantity."
            )
        (quality, quantity), scenario = cell, manifest.scenario
    if quality is None or quantity is None:
        cause = f"was made for another victim than {victim.name}" if manifest else "has no manifest"
        raise UsageError(
            f"{folder} {cause}. Declare its overlap with the victim's training data, with "
            "--data-quality none|partial|complete, and --data-quantity insufficient|sufficient."
        )
    require_room(len(files), victim.input_size)
    return Auxiliary(folder, files, digest_of_files(folder, files), quality, quantity, scenario)


def _balanced(files: Sequence[PurePosixPath], limit: int | None) -> list[PurePosixPath]:
    """Drawn from each class in turn, so that a smaller draw lies within a larger one."""
    drawn: Counter[str | None] = Counter()
    turns = {}
    for file in sorted(files, key=lambda file: xxhash.xxh3_64_intdigest(os.fsencode(file))):
        drawn[class_of(file)] += 1
        turns[file] = drawn[class_of(file)]
    return sorted(sorted(turns, key=turns.__getitem__)[:limit])


def _refuse_others_parts(folder: Path, within: set[Path]) -> None:
    for place in sorted({*within, *folder.resolve().parents}):
        if (manifest := read_manifest(place)) and manifest.role != "attacker":
            part = "the victim's training set" if manifest.role == "victim" else "the test set"
            raise UsageError(f"{place} is {part} of a scenario. Give one of the attacker's sets.")


def _is_about(manifest: Manifest, victim: ModelDetails) -> bool:
    """As far as what the server publishes can tell."""
    if victim.weights.startswith("trained:"):
        return victim.weights == weights_name(manifest.victim_digest)
    if victim.class_names:
        return sorted(victim.class_names) == sorted(manifest.victim_classes)
    return victim.classes == len(manifest.victim_classes)
