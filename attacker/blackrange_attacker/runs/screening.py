"""Before any attack: which images every victim gets right, and each one's target."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from statistics import mode

import xxhash

from blackrange_attacker.inputs.collection import Entry
from blackrange_attacker.runs.records import Subject
from blackrange_attacker.runs.selection import Selection
from blackrange_attacker.runs.streams import stream
from blackrange_attacker.victim.referee import Referee
from blackrange_shared.errors import UsageError
from blackrange_shared.pictures import Pixels, UnreadablePicture
from blackrange_shared.wire import ModelDetails

_CHUNK = 32
# Each may hold a large photograph, decoded.
_READERS = 2
# An image that the victim gets right one time in five then passes once in 240.
_LOOKS_IF_RANDOM = 15

_Pictures = dict[tuple[int, int], Pixels]


@dataclass(frozen=True)
class Viewer:
    """A victim that has to get each image right, at the size at which it will be shown it."""

    referee: Referee
    model: ModelDetails
    size: tuple[int, int]

    @cached_property
    def identity(self) -> str:
        """Viewers that share it give the same answers, but for chance."""
        facts = self.model.fingerprint, self.referee.defences(self.model.name), self.size
        return xxhash.xxh3_64_hexdigest(repr(facts).encode())

    @property
    def is_unchanging(self) -> bool:
        """Behind someone's own API, the weights can change unseen."""
        return self.referee.client.terms.counted_by == "ledger"

    def labels(self, images: Sequence[_Pictures]) -> list[int | None]:
        """The usual answer for each."""
        shown, name = [pictures[self.size] for pictures in images], self.model.name
        rounds = _LOOKS_IF_RANDOM if shown and self.referee.is_random(name) else 1
        answers = [self.referee.labels(name, shown) for _ in range(rounds)]
        return [mode(each) for each in zip(*answers, strict=True)]


class Screening:
    def __init__(self, selection: Selection, viewers: Sequence[Viewer], seed: int) -> None:
        self._selection = selection
        self._viewers = viewers
        self._seed = seed
        # The victims' labels for each image seen so far. An unreadable one has none.
        self._seen: dict[Entry, list[int | None]] = {}

    def plan(self, on_progress: Callable[[int], None]) -> list[Subject]:
        entries = self._selection.entries
        if self._selection.targets == "file":
            _require_usable_targets(entries)
        subjects: list[Subject] = []
        wanted = self._selection.count or len(entries)
        for viewer in self._viewers:
            left, needed = viewer.referee.client.quota_left(), min(wanted, len(entries))
            if left is not None and needed > left:
                raise UsageError(
                    f"Screening {needed:,} images takes more than the {max(left, 0):,} queries "
                    "that are left. Give a smaller --limit."
                )
        with ThreadPoolExecutor(_READERS) as readers:
            while chunk := entries[len(subjects) : len(subjects) + min(wanted, _CHUNK)]:
                screened = self._screen(chunk, list(readers.map(self._read, chunk)))
                wanted -= sum(subject.status is None for subject in screened)
                subjects += screened
                on_progress(len(subjects))
        self._require_plausible_labels()
        for entry, subject in zip(entries, subjects, strict=False):
            if subject.status is None and self._selection.targets:
                self._aim(entry, subject)
        return subjects

    def _read(self, entry: Entry) -> _Pictures | str:
        try:
            return {each.size: self._selection.read(entry, each.size) for each in self._viewers}
        except UnreadablePicture as error:
            return f"{entry.file} is unusable: {error}"

    def _screen(self, entries: Sequence[Entry], read: Sequence[_Pictures | str]) -> list[Subject]:
        subjects = [Subject(id=entry.id, file=entry.file, label=entry.label) for entry in entries]
        usable = []
        for entry, subject, pictures in zip(entries, subjects, read, strict=True):
            subject.digest = self._selection.file_digest(entry.path)
            if planned := self._selection.planned.get(entry.id):
                if planned.digest != subject.digest:
                    raise UsageError(f"{entry.file} is not the image that the plan was made for.")
                subject.label, subject.right_on = planned.label, list(planned.right_on)
            if isinstance(pictures, str):
                subject.status, subject.reason = "error", pictures
            elif planned and planned.status in ("skipped", "error"):
                subject.status, subject.reason = "skipped", planned.reason
            elif entry.unlisted:
                subject.status, subject.reason = "skipped", "the labels file does not label it"
            else:
                usable.append((entry, subject, pictures))
        for viewer in self._viewers:
            # What a plan has decided stands. A random victim would pass other images in each run.
            asked = [
                (entry, subject, pictures)
                for entry, subject, pictures in usable
                if not (viewer.is_unchanging and viewer.identity in subject.right_on)
            ]
            victim, answers = viewer.model, viewer.labels([pictures for _, _, pictures in asked])
            for (entry, subject, _), answer in zip(asked, answers, strict=True):
                self._seen.setdefault(entry, []).append(answer)
                if answer is None:
                    subject.status, subject.reason = "error", f"{victim.name} has no answer for it"
                    continue
                if subject.label is None:
                    subject.label = answer
                if answer == subject.label:
                    subject.right_on = list(dict.fromkeys([*subject.right_on, viewer.identity]))
                elif subject.status is None:
                    subject.status = "skipped"
                    subject.reason = f"{victim.name} already calls it {victim.class_name(answer)}"
        return subjects

    def _require_plausible_labels(self) -> None:
        offsets = [
            entry.label - answers[0]
            for entry, answers in self._seen.items()
            if entry.label is not None and answers and answers[0] is not None
        ]
        right, count = offsets.count(0), len(offsets)
        shifted = max(offsets.count(1), offsets.count(-1))
        is_shifted = shifted >= max(count / 2, 3)
        if right <= count / 20 and (count >= 10 or is_shifted):
            base = self._selection.label_base + (1 if offsets.count(1) == shifted else -1)
            if not is_shifted:
                cause = "Are these the model's classes, in its order? See also --label-base."
            elif base in (0, 1):
                cause = f"{shifted} are off by one, so give --label-base {base}."
            else:
                cause = (
                    f"{shifted} are off by one, as when only one side has a background class "
                    "(1,001 classes). Shift the labels, or write class names or WordNet ids."
                )
            raise UsageError(f"The victim agrees with {right} of {count} labels. {cause}")

    def _aim(self, entry: Entry, subject: Subject) -> None:
        rng = stream(self._seed, subject.id, "target")
        rule, label = self._selection.targets, subject.goal.label
        if rule == "plan":
            planned = self._selection.planned[subject.id]
            subject.target, subject.start = planned.target, planned.start
            subject.status, subject.reason = planned.status, planned.reason
        elif rule == "file" and entry.target is not None:
            subject.target = entry.target
        elif rule == "random" or (rule == "file" and not self._selection.needs_starts):
            drawn = int(rng.integers(self._viewers[0].model.classes - 1))
            subject.target = drawn + (drawn >= label)
        else:
            pool = self._selection.start_pool
            for start in (pool[index] for index in rng.permutation(len(pool))):
                if start.label == label or (answer := self._label_of(start)) is None:
                    continue
                if answer != label and start.label in (None, answer):
                    subject.target, subject.start = answer, start.id
                    return
            subject.status, subject.reason = "failure", "no image of another class is at hand"

    def _label_of(self, entry: Entry) -> int | None:
        """The label on which all victims agree."""
        if len(self._seen.get(entry, ())) < len(self._viewers):
            self._seen[entry] = []
            if not isinstance(pictures := self._read(entry), str):
                self._seen[entry] = [viewer.labels([pictures])[0] for viewer in self._viewers]
        labels = set(self._seen[entry])
        return labels.pop() if len(labels) == 1 else None


def _require_usable_targets(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if entry.target is not None and entry.target == entry.label:
            raise UsageError(f"The target of {entry.file} is its own label.")
