"""What a scenario writes into each of its parts, so that the part can travel alone."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from blackrange_attacker.data.cells import DataQuality, DataQuantity
from blackrange_shared.errors import UsageError

MANIFEST = "manifest.json"
SPEC = "scenario.json"


class Overlap(BaseModel):
    quality: DataQuality
    # The number of images from which it counts as sufficient.
    sufficient: int
    # Those of its classes that the victim has, and how many of its images the victim trains on.
    shared_classes: list[str]
    shared_images: int

    def quantity(self, images: int) -> DataQuantity:
        return "sufficient" if images >= self.sufficient else "insufficient"


class Manifest(BaseModel):
    scenario: str
    role: Literal["victim", "test", "attacker"]
    images: int
    # Hashes of this folder's images, and of the victim's.
    digest: str
    victim_digest: str
    victim_classes: list[str]
    # For an attacker's set.
    overlap: Overlap | None = None


def read_manifest(folder: Path) -> Manifest | None:
    """None also for another program's file of that name."""
    path = folder / MANIFEST
    if not path.is_file() or b'"victim_digest"' not in (content := path.read_bytes()):
        return None
    try:
        return Manifest.model_validate_json(content.decode("utf-8-sig"))
    except ValueError:
        raise UsageError(f"{path} is damaged. Build the scenario again.") from None
