"""Which of the user's images a run attacks, and which it may start from."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import xxhash

from blackrange_attacker.attacks.definition import Attack
from blackrange_attacker.inputs.collection import Collection, Entry, collect
from blackrange_attacker.inputs.folder import read_image
from blackrange_attacker.inputs.gallery import Gallery, Loader
from blackrange_attacker.runs.records import Subject
from blackrange_attacker.runs.settings import Settings
from blackrange_shared.errors import BlackrangeError, UsageError
from blackrange_shared.pictures import Pixels, UnreadablePicture
from blackrange_shared.wire import ModelDetails

_MIXING_POOL = 64
_STARTS_IN_A_CLASS = 16


class Selection:
    def __init__(self, settings: Settings, attack: Attack, model: ModelDetails) -> None:
        collection = collect(settings.images, settings.labels, settings.label_base, model)
        self.entries = collection.entries[settings.offset :][: settings.limit]
        if not self.entries:
            raise UsageError(f"--offset is past the last of {len(collection.entries)} images.")
        self.targets = _target_rule(settings, attack, collection) if settings.targeted else None
        self.label_base = collection.label_base
        self.needs_starts = settings.targeted and attack.needs_start
        self._loader = Loader(model.input_size)
        self._paths = {entry.id: entry.path for entry in self.entries}
        self._is_readable = cache(_is_readable)
        self._mixes = attack.uses_surrogates
        # Both pools are sorted, and ignore --limit, so that a result depends on neither.
        self._everything = sorted(collection.entries, key=lambda entry: entry.id)
        self.start_pool = self._everything
        if settings.starts is not None:
            starts = collect(settings.starts, None, settings.label_base, model)
            self.start_pool = sorted(starts.entries, key=lambda entry: entry.id)

    def read(self, entry: Entry) -> Pixels:
        return self._loader.load(entry.path)

    def original(self, subject: Subject) -> Pixels:
        try:
            return self._loader.load(self._paths[subject.id])
        except UnreadablePicture as error:
            raise BlackrangeError(f"{subject.file} has changed during the run: {error}") from None

    def starts(self, subject: Subject) -> Gallery:
        """The start drawn for it and others of its class, or else all that have no label."""
        if not self.needs_starts:
            return Gallery(self._loader, [])
        drawn = [] if subject.start is None else [self._starts_by_id[subject.start]]
        others = self._starts_by_label[subject.target][:_STARTS_IN_A_CLASS]
        entries = dict.fromkeys([*drawn, *others]) or self._starts_by_label[None]
        return Gallery(self._loader, [e.path for e in entries if self._is_readable(e.path)])

    @cached_property
    def mixing_pool(self) -> Gallery:
        """Images from all over the folder, which may be sorted by class."""
        spread = self._everything[:: -(-len(self._everything) // _MIXING_POOL)]
        paths = [entry.path for entry in spread if self._mixes and self._is_readable(entry.path)]
        return Gallery(self._loader, paths)

    def digest(self) -> str:
        """Changes with any attacked file, any label or target, or the list of other images."""
        digest = xxhash.xxh3_128()
        for entry in sorted(self.entries, key=lambda entry: entry.id):
            digest.update(repr((entry.id, entry.label, entry.target)).encode())
            with suppress(OSError):  # screening reports it
                digest.update(entry.path.read_bytes())
        others: Sequence[Entry] = self._everything if self._mixes else ()
        if self.needs_starts or self.targets == "at-hand":
            others = self.start_pool
        digest.update(repr([(entry.id, entry.label) for entry in others]).encode())
        return digest.hexdigest()

    @cached_property
    def _starts_by_id(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.start_pool}

    @cached_property
    def _starts_by_label(self) -> dict[int | None, list[Entry]]:
        by_label = defaultdict(list)
        for entry in self.start_pool:
            by_label[entry.label].append(entry)
        return by_label


def _target_rule(
    settings: Settings, attack: Attack, collection: Collection
) -> Literal["file", "random", "at-hand"]:
    in_file = any(entry.target is not None for entry in collection.entries)
    if settings.targets == "file" and not in_file:
        raise UsageError("--targets file needs --labels with a `target` column.")
    if settings.targets != "auto":
        return settings.targets
    if not attack.needs_start:
        return "file" if in_file else "random"
    # The competition's targets were drawn from all classes, and few have an image at hand.
    return "file" if in_file and (settings.starts or not collection.has_nips_targets) else "at-hand"


def _is_readable(path: Path) -> bool:
    try:
        read_image(path)
    except UnreadablePicture:
        return False
    return True
