"""Finding the images in a folder, naming them, and reading them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import xxhash

from blackrange_shared.errors import UsageError
from blackrange_shared.pictures import Pixels, read_picture

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
SUFFIXES = {".jpg", ".jfif", ".tif", ".pgm", *(f".{name.lower()}" for name in FORMATS)}
MOST_PIXELS = 64_000_000
_LONGEST_ID_BYTES = 200


def find_images(folder: Path) -> list[PurePosixPath]:
    """Paths relative to `folder`, in order. Hidden folders and run folders are passed over."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder of images.")
    found = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = [
            child
            for child in children
            if not child.startswith((".", "__MACOSX"))
            and not Path(parent, child, "run.json").exists()
            and not Path(parent).resolve().is_relative_to(Path(parent, child).resolve())
        ]
        found += [
            PurePosixPath(Path(parent, name).relative_to(folder).as_posix())
            for name in names
            # macOS writes a `._` twin of each file onto other systems' disks.
            if Path(name).suffix.lower() in SUFFIXES and not name.startswith("._")
        ]
    if not found:
        raise UsageError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))}).")
    return sorted(found)


def read_image(path: Path) -> Pixels:
    return read_picture(path, formats=FORMATS, most_pixels=MOST_PIXELS)


def printable(path: PurePosixPath) -> str:
    return os.fsencode(path).decode(errors="replace")


def assign_ids(paths: Sequence[PurePosixPath]) -> list[str]:
    """Each file's stem, made safe as a file name and a CSV cell, and longer only where two clash.
    Names that differ in case alone clash, as they do on many disks."""
    namings: list[Callable[[PurePosixPath], str]] = [
        lambda path: _safe("-".join([*path.parent.parts, path.stem])),
        lambda path: _safe("-".join([*path.parent.parts, path.stem, path.suffix[1:]])),
        lambda path: f"{_safe(path.stem)}-{xxhash.xxh3_64_hexdigest(os.fsencode(path))}",
    ]
    ids = [_safe(path.stem) for path in paths]
    for naming in namings:
        uses = Counter(name.casefold() for name in ids)
        ids = [
            name if uses[name.casefold()] == 1 else naming(path)
            for name, path in zip(ids, paths, strict=True)
        ]
    return ids


def _safe(name: str) -> str:
    plain = re.sub(r"^[. -]|[^\w .-]", "_", unicodedata.normalize("NFC", name))
    return plain.encode()[:_LONGEST_ID_BYTES].decode(errors="ignore")
