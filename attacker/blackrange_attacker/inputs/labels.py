"""Reads a labels file into rows of text."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from blackrange_shared.errors import UsageError

_OWN_COLUMNS = ("image", "label", "target")
_NIPS_COLUMNS = ("imageid", "truelabel", "targetclass")
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Row:
    line: int
    image: str
    label: str
    target: str


@dataclass(frozen=True)
class LabelsFile:
    rows: list[Row]
    # The NIPS 2017 competition's columns, which count classes from 1.
    is_nips: bool


def read_labels(path: Path) -> LabelsFile:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise UsageError(f"Cannot read the labels file {path}: {error.strerror}.") from None
    lines = io.StringIO(text).readlines()
    for above, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in ",;\t|":
            header = [cell.strip().strip('"').strip().casefold() for cell in line.split(delimiter)]
            for columns in (_OWN_COLUMNS, _NIPS_COLUMNS):
                if {*columns[:2]} <= {*header}:
                    rows = _rows(path, lines, above, delimiter, columns)
                    return LabelsFile(rows, is_nips=columns is _NIPS_COLUMNS)
    raise UsageError(
        f"{path} has no header row with the columns `image` and `label` "
        "(or `ImageId` and `TrueLabel`)."
    )


def _rows(
    path: Path, lines: list[str], above: int, delimiter: str, columns: tuple[str, ...]
) -> list[Row]:
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        header = [cell.strip().casefold() for cell in next(reader)]
        if repeated := [column for column in columns if header.count(column) > 1]:
            raise csv.Error(f"the column `{repeated[0]}` stands twice")
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error(f"more cells than columns. Quote a name that holds {delimiter!r}")
            named = dict(zip(header, cells, strict=False))
            image, label, target = (named.get(column, "").strip() for column in columns)
            if (image or label) and (image.casefold(), label.casefold()) != columns[:2]:
                rows.append(Row(above + reader.line_num, image, label, target))
    except csv.Error as error:
        raise UsageError(f"{path}, line {above + reader.line_num}: {error}.") from None
    return rows
