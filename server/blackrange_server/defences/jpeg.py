"""A round trip through JPEG."""

import io

import numpy as np
from PIL import Image
from pydantic import Field

from blackrange_server.defences.base import InputDefence, grey_levels, like
from blackrange_shared.pictures import Pixels


class Jpeg(InputDefence):
    """Dziugaite et al., 2016. Pillow's encoder, with its usual 4:2:0 chroma subsampling."""

    quality: int = Field(default=75, ge=1, le=100)

    def filter(self, image: Pixels, rng: np.random.Generator) -> Pixels:
        file = io.BytesIO()
        Image.fromarray(grey_levels(image)).save(file, "JPEG", quality=self.quality)
        return like(image, np.asarray(Image.open(file)))
