"""Each image's own random numbers, so that its result depends on no other image."""

import numpy as np
import xxhash


def stream(seed: int, image_id: str, purpose: str) -> np.random.Generator:
    return np.random.default_rng(
        [seed, xxhash.xxh3_128_intdigest(f"{purpose}/{image_id}".encode())]
    )
