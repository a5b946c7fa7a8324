"""Images at the victim's size, read when they are needed so that memory stays flat."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import overload

from blackrange_shared.image_folders import read_image
from blackrange_shared.pictures import Pixels, resize

_CACHE_BYTES = 16 << 20


class Loader:
    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self.load = lru_cache(min(_CACHE_BYTES // (size[0] * size[1] * 3), 256))(self._load)

    def _load(self, path: Path) -> Pixels:
        pixels = resize(read_image(path), self._size)
        pixels.flags.writeable = False
        return pixels


class Gallery(Sequence[Pixels]):
    def __init__(self, loader: Loader, paths: Sequence[Path]) -> None:
        self._loader = loader
        self._paths = paths

    def __len__(self) -> int:
        return len(self._paths)

    @overload
    def __getitem__(self, index: int) -> Pixels: ...
    @overload
    def __getitem__(self, index: slice) -> "Gallery": ...
    def __getitem__(self, index: int | slice) -> "Pixels | Gallery":
        if isinstance(index, slice):
            return Gallery(self._loader, self._paths[index])
        return self._loader.load(self._paths[index])
