"""Before any attack: which images the victim gets right, and each one's target."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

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


class Screening:
    def __init__(
        self, selection: Selection, referee: Referee, victims: Sequence[ModelDetails], seed: int
    ) -> None:
        self._selection = selection
        self._referee = referee
        self._victims = victims
        self._seed = seed
        # The first victim's label for each image seen so far. None for an unreadable one.
        self._seen: dict[Entry, int | None] = {}

    def plan(self, on_progress: Callable[[int], None]) -> list[Subject]:
        entries = self._selection.entries
        if self._selection.targets == "file":
            _require_usable_targets(entries)
        subjects: list[Subject] = []
        with ThreadPoolExecutor(_READERS) as readers:
            for first in range(0, len(entries), _CHUNK):
                chunk = entries[first : first + _CHUNK]
                subjects += self._screen(chunk, list(readers.map(self._read, chunk)))
                on_progress(len(subjects))
        self._require_plausible_labels()
        for entry, subject in zip(entries, subjects, strict=True):
            if subject.status is None and self._selection.targets:
                self._aim(entry, subject)
        return subjects

    def _read(self, entry: Entry) -> Pixels | str:
        try:
            return self._selection.read(entry)
        except UnreadablePicture as error:
            return f"{entry.file} is unusable: {error}"

    def _screen(self, entries: Sequence[Entry], pictures: Sequence[Pixels | str]) -> list[Subject]:
        subjects = [Subject(id=entry.id, file=entry.file, label=entry.label) for entry in entries]
        usable = []
        for entry, subject, picture in zip(entries, subjects, pictures, strict=True):
            if isinstance(picture, str):
                subject.status, subject.reason = "error", picture
            elif entry.unlisted:
                subject.status, subject.reason = "skipped", "the labels file does not label it"
            else:
                usable.append((entry, subject, picture))
        for victim in self._victims:
            answers = self._referee.labels(victim.name, [picture for _, _, picture in usable])
            for (entry, subject, _), answer in zip(usable, answers, strict=True):
                self._seen.setdefault(entry, answer)
                if subject.label is None:
                    subject.label = answer
                if answer != subject.label and subject.status is None:
                    subject.status = "skipped"
                    subject.reason = f"{victim.name} already calls it {victim.class_name(answer)}"
        return subjects

    def _require_plausible_labels(self) -> None:
        offsets = [
            entry.label - answer
            for entry, answer in self._seen.items()
            if entry.label is not None and answer is not None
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
        if rule == "file" and entry.target is not None:
            subject.target = entry.target
        elif rule == "random" or (rule == "file" and not self._selection.needs_starts):
            drawn = int(rng.integers(self._victims[0].classes - 1))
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
        if entry not in self._seen:
            self._seen[entry] = None
            if not isinstance(picture := self._read(entry), str):
                (self._seen[entry],) = self._referee.labels(self._victims[0].name, [picture])
        return self._seen[entry]


def _require_usable_targets(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if entry.target is not None and entry.target == entry.label:
            raise UsageError(f"The target of {entry.file} is its own label.")
