"""A run as one picture: for each image the original, the difference and the result."""

from pathlib import Path
from textwrap import fill

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.records import Result
from blackrange_shared.pictures import Pixels
from blackrange_shared.wire import ModelDetails

_GAP, _CAPTION, _TITLE, _LETTER_WIDTH = 12, 42, 44, 7


def draw_sheet(folder: RunFolder, title: str, path: Path) -> None:
    model = ModelDetails(**dict(folder.run().victim), class_names=folder.class_names())
    results = sorted(folder.results(), key=lambda result: result.id)
    height, width = model.input_size
    size = _GAP + len(results) * (width + _GAP), _TITLE + 3 * (height + _CAPTION) + _GAP
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", ImageFont.load_default(20))
    for column, result in enumerate(results):
        for row, (pixels, caption) in enumerate(_panels(folder, model, result)):
            left, top = _GAP + column * (width + _GAP), _TITLE + row * (height + _CAPTION)
            sheet.paste(Image.fromarray(pixels), (left, top))
            text = fill(caption, width // _LETTER_WIDTH)
            pen.text((left, top + height + 3), text, "black", ImageFont.load_default(14))
    sheet.save(path)


def _panels(folder: RunFolder, model: ModelDetails, result: Result) -> list[tuple[Pixels, str]]:
    original = folder.picture("originals", result.id)
    panels = [(original, f"Original, seen as {model.class_name(result.label or 0)}")]
    if result.adversarial_label is None or not (result.status == "success" or result.fooled):
        return [*panels, (np.full_like(original, 235), f"Not fooled in {result.queries:,} queries")]
    fooled = result.status == "success"
    changed = folder.picture("adversarial" if fooled else "failed", result.id)
    difference = changed.astype(np.int16) - original
    gain = 127 // max(np.abs(difference).max(), 1)
    outcome = "Adversarial" if fooled else "Not fooled"
    return [
        *panels,
        (
            (128 + gain * difference).astype(np.uint8),
            f"Difference x{gain}, {result.queries:,} queries",
        ),
        (changed, f"{outcome}, seen as {model.class_name(result.adversarial_label)}"),
    ]
