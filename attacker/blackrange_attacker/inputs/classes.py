"""Reads a class written as an index, a WordNet id or a name."""

import re
from collections import defaultdict
from functools import cached_property

from blackrange_shared.errors import suggest
from blackrange_shared.wire import ModelDetails

# Spreadsheets, pandas and NumPy write 306 as 306.0 or 3.06e+02. 1.000 could be a thousand.
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d{1,2}|(?:[.,]\d+)?[eE]\+?\d+)?")


class ClassReader:
    def __init__(self, model: ModelDetails) -> None:
        self._model = model

    def read(self, text: str, base: int) -> int:
        """Raises ValueError with the cause."""
        if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
            if 0 <= (index := int(number) - base) < self._model.classes:
                return index
            raise ValueError(
                f"{text} is not among the model's classes, {base} to "
                f"{self._model.classes - 1 + base}. --label-base says where labels count from."
            )
        whole_names, synonyms = self._names
        matches = sorted(whole_names.get(_plain(text)) or synonyms.get(_plain(text)) or ())
        if len(matches) > 1:
            choices = " or ".join(str(index + base) for index in matches)
            raise ValueError(f"{text!r} names several classes. Write {choices}.")
        if not matches:
            hint = suggest(_plain(text), synonyms) or " Use its index."
            raise ValueError(f"the model has no class {text!r}.{hint}")
        return matches[0]

    @cached_property
    def _names(self) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
        whole_names, synonyms = defaultdict(set), defaultdict(set)
        for index, wordnet_id in enumerate(self._model.wordnet_ids or ()):
            whole_names[wordnet_id].add(index)
        for index, name in enumerate(self._model.class_names or ()):
            # "crane" is one class's whole name and another's synonym, and so stays ambiguous.
            if "," in name:
                whole_names[_plain(name)].add(index)
            for synonym in name.split(","):
                synonyms[_plain(synonym)].add(index)
        return whole_names, synonyms


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
