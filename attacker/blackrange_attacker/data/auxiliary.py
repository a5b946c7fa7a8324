"""The data that an attacker brings, and the cell of the taxonomy that it stands in."""

from dataclasses import dataclass
from pathlib import Path

from blackrange_attacker.data.cells import DataQuality, DataQuantity
from blackrange_attacker.data.manifest import MANIFEST, Manifest, read_manifest
from blackrange_shared.errors import UsageError
from blackrange_shared.image_folders import find_images
from blackrange_shared.training.examples import digest_of_files, require_room
from blackrange_shared.training.recipe import weights_name
from blackrange_shared.wire import ModelDetails


@dataclass(frozen=True)
class Auxiliary:
    folder: Path
    quality: DataQuality
    quantity: DataQuantity
    images: int
    digest: str
    # The scenario whose manifest gives the cell. None where the user declared it.
    scenario: str | None

    @property
    def declared(self) -> bool:
        return self.scenario is None


def open_auxiliary(
    folder: Path, quality: DataQuality | None, quantity: DataQuantity | None, victim: ModelDetails
) -> Auxiliary:
    """`quality` and `quantity` are what the user declared, if anything."""
    files = find_images(folder)
    _refuse_others_parts(folder, {folder / parent for file in files for parent in file.parents})
    require_room(len(files), victim.input_size)
    digest, manifest = digest_of_files(folder, files), read_manifest(folder)
    if manifest and manifest.digest != digest:
        raise UsageError(
            f"The images in {folder} are not those of its {MANIFEST}. Build the scenario again, "
            "or delete that file and declare --data-quality and --data-quantity."
        )
    if manifest and manifest.overlap and _is_about(manifest, victim):
        overlap = manifest.overlap
        if quality not in (None, overlap.quality) or quantity not in (None, overlap.quantity):
            raise UsageError(
                f"{folder} is {overlap.quality}/{overlap.quantity} by its manifest. "
                "Leave out --data-quality and --data-quantity."
            )
        cell = overlap.quality, overlap.quantity
        return Auxiliary(folder, *cell, len(files), digest, manifest.scenario)
    if quality is None or quantity is None:
        cause = f"was made for another victim than {victim.name}" if manifest else "has no manifest"
        raise UsageError(
            f"{folder} {cause}. Declare its overlap with the victim's training data, with "
            "--data-quality none|partial|complete, and --data-quantity insufficient|sufficient."
        )
    return Auxiliary(folder, quality, quantity, len(files), digest, None)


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
