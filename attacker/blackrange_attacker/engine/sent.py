"""Between an attack's grey levels and the picture on the wire: uint8, or float32 in 0 to 1."""

import numpy as np

from blackrange_attacker.attacks.ball import Ball, sendable
from blackrange_shared.pictures import Pixels


def as_sent(image: Pixels, ball: Ball) -> Pixels:
    """A frozen copy, so that the attack may go on changing `image`."""
    if image.shape != ball.original.shape:
        raise ValueError(f"an image of shape {image.shape} is not {ball.original.shape}")
    # NaN would be sent as some grey level, or have the whole batch refused.
    if image.dtype.kind == "f" and np.isnan(image.min()):
        raise ValueError("an image holds NaN")
    pixels = sendable(image, integer=ball.integer)
    if not ball.integer:
        pixels = pixels / np.float32(255)
    return np.ndarray(pixels.shape, pixels.dtype, buffer=pixels.tobytes())


def grey_levels_of(sent: Pixels) -> Pixels:
    return sent if sent.dtype == np.uint8 else sent * np.float32(255)


def distance_of(sent: Pixels, ball: Ball) -> float:
    """In grey levels."""
    return ball.distance(grey_levels_of(sent))
