"""Photographs that ship inside scikit-image and scikit-learn, so the demo downloads none."""

from pathlib import Path

from PIL import Image, ImageOps


def write_photographs(folder: Path) -> None:
    from skimage import data
    from sklearn.datasets import load_sample_image

    photographs = {
        "cat": data.chelsea(),
        "coffee": data.coffee(),
        "flower": load_sample_image("flower.jpg"),
        "motorcycle": data.stereo_motorcycle()[0],
        "rocket": data.rocket(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, pixels in photographs.items():
        side = min(pixels.shape[:2])
        square = ImageOps.fit(Image.fromarray(pixels), (side, side))
        square.save(folder / f"{name}.png", compress_level=1)
