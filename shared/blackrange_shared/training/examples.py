"""Images held in memory, with the class of each."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import xxhash
from numpy.typing import NDArray

from blackrange_shared.errors import UsageError
from blackrange_shared.image_folders import read_image
from blackrange_shared.pictures import Pixels, UnreadablePicture, resize

Size = tuple[int, int]
# N × height × width × 3.
Images = NDArray[np.uint8]

_DEFAULT_SIDE = 64
_MOST_BYTES = 2 << 30

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Examples:
    images: Images
    # Places in `class_names`, or -1 for an image that has no class.
    labels: NDArray[np.int64]
    class_names: tuple[str, ...]

    @property
    def size(self) -> Size:
        return self.images.shape[1], self.images.shape[2]


def is_grey(images: Images) -> bool:
    return all((image == image[..., :1]).all() for image in images)


def require_room(count: int, size: Size) -> None:
    if (needed := count * size[0] * size[1] * 3) > _MOST_BYTES:
        raise UsageError(
            f"{count:,} images of {size[0]} × {size[1]} take {needed / 2**30:.1f} GiB, and "
            f"training holds at most {_MOST_BYTES >> 30} GiB. Use fewer or smaller ones."
        )


def default_size(picture: Pixels) -> Size:
    """The picture's own, unless that would be slow to train on."""
    height, width = picture.shape[:2]
    return (height, width) if height * width <= _DEFAULT_SIDE**2 else (_DEFAULT_SIDE, _DEFAULT_SIDE)


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers go by their value, so that the folder `10` is class 10."""
    return tuple(sorted(set(names), key=lambda n: (0, int(n), n) if n.isdecimal() else (1, 0, n)))


def class_of(file: PurePosixPath) -> str | None:
    return os.fsencode(file.parts[0]).decode(errors="replace") if len(file.parts) > 1 else None


def gather(named: Iterable[tuple[str | None, Pixels]], most: int, size: Size | None) -> Examples:
    """At most `most` pictures, each with its class's name, brought to one size."""
    images, names = None, list[str | None]()
    for name, picture in named:
        if images is None:
            size = size or default_size(picture)
            require_room(most, size)
            images = np.empty((most, *size, 3), np.uint8)
        images[len(names)] = resize(picture, images.shape[1:3])
        names.append(name)
    if images is None:
        raise UsageError("None of the images can be read.")
    class_names = in_order(name for name in names if name is not None)
    places: dict[str | None, int] = {name: place for place, name in enumerate(class_names)}
    labels = np.array([places.get(name, -1) for name in names])
    return Examples(images[: len(names)], labels, class_names)


def read_examples(
    folder: Path, files: Sequence[PurePosixPath], size: Size | None = None
) -> Examples:
    """Each subfolder is a class. A broken file is named and left out."""

    def readable() -> Iterable[tuple[str | None, Pixels]]:
        for file in files:
            try:
                yield class_of(file), read_image(folder / file)
            except UnreadablePicture as error:
                log.warning("%s is left out: %s", folder / file, error)

    return gather(readable(), len(files), size)


def require_classes(folder: Path, files: Sequence[PurePosixPath]) -> tuple[str, ...]:
    """The names of a folder's classes, if all its images are in two or more class folders."""
    names = {class_of(file): file for file in files}
    if None in names:
        raise UsageError(f"{folder / names[None]} has no class. Put each class in a folder.")
    if len(names) < 2:
        raise UsageError(f"{folder} holds one class folder, and training needs two or more.")
    return in_order(name for name in names if name)


def digest_of_files(folder: Path, files: Sequence[PurePosixPath]) -> str:
    """Changes with any image or class, but not with where the folder is."""
    digest = xxhash.xxh3_64()
    for file in files:
        digest.update(os.fsencode(file) + xxhash.xxh3_128_digest((folder / file).read_bytes()))
    return digest.hexdigest()
