"""From pictures as they arrive to what the operator's network was trained on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from blackrange_server.model_config import ModelConfig
from blackrange_server.runtime.own.network import Network
from blackrange_shared.errors import UsageError
from blackrange_shared.pictures import LUMA, Pixels


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int]
    layout: str
    channels: str
    white: float
    mean: tuple[float, ...]
    std: tuple[float, ...]
    dtype: str

    @classmethod
    def of(cls, model: ModelConfig, network: Network) -> Self:
        """What the config says, and for the rest what the network declares. They must agree."""
        shape = network.shape
        shown = " × ".join(str(side or "any") for side in shape)
        if len(shape) != 4:
            raise UsageError(f"it takes {shown}, which is no batch of pictures.")
        last = shape[3] in (1, 3) and shape[1] not in (1, 3)
        layout = model.layout or ("NHWC" if last else "NCHW")
        depth, height, width = (shape[layout.index(axis)] for axis in "CHW")
        channels = model.channels or ("grey" if depth == 1 else "rgb")
        size = model.input_size or (height or 0, width or 0)
        if not all(size):
            raise UsageError(f"it takes {shown}, so set input_size = [HEIGHT, WIDTH].")
        given = (1 if channels == "grey" else 3, *size)
        if any(a not in (None, b) for a, b in zip((depth, height, width), given, strict=True)):
            raise UsageError(
                f"it takes {shown}, but the config describes {channels} pictures of "
                f"{size[0]} × {size[1]}, laid out as {layout}."
            )
        if max(len(model.mean), len(model.std)) > given[0]:
            raise UsageError("it takes one channel, so mean and std hold one number each.")
        white = model.white
        if network.dtype == "uint8":
            if model.model_fields_set & {"white", "mean", "std"}:
                raise UsageError("it takes uint8 as it is, so leave out white, mean and std.")
            white = 255
        return cls(size, layout, channels, white, model.mean, model.std, network.dtype)

    def __call__(self, images: Pixels) -> NDArray[Any]:
        white = self.white / 255 if images.dtype == np.uint8 else self.white
        if self.channels == "grey":
            images = (images @ np.array(LUMA, np.float32))[..., None]
        elif self.channels == "bgr":
            images = images[..., ::-1]
        count, height, width, depth = images.shape
        if self.layout == "NCHW":
            inputs = np.empty((count, depth, height, width), np.float32)
            planes = inputs.transpose(1, 0, 2, 3)
        else:
            inputs = np.empty((count, height, width, depth), np.float32)
            planes = inputs.transpose(3, 0, 1, 2)
        # A plane at a time: broadcasting over a last axis of three is several times slower.
        means, stds = np.broadcast_to(self.mean, depth), np.broadcast_to(self.std, depth)
        for channel, plane in enumerate(planes):
            np.multiply(images[..., channel], np.float32(white / stds[channel]), out=plane)
            plane -= np.float32(means[channel] / stds[channel])
        return (inputs.round() if self.dtype == "uint8" else inputs).astype(self.dtype, copy=False)

    def __str__(self) -> str:
        scaled = f"(pixel × {self.white:g} − {list(self.mean)}) / {list(self.std)}"
        height, width = self.size
        return f"{self.channels}, {height} × {width}, {self.layout}, {self.dtype}, {scaled}"
