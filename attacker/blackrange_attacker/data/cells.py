"""The two axes of auxiliary data in the taxonomy of Suya et al., 2024."""

from typing import Literal

# How it overlaps the victim's training data.
DataQuality = Literal["none", "partial", "complete"]
# Whether it is enough to train a useful model.
DataQuantity = Literal["insufficient", "sufficient"]
