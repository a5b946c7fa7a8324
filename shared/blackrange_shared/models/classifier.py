"""A network together with the preprocessing that its weights were trained with."""

from collections.abc import Sequence

import torch
import xxhash
from torch import Tensor, nn

from blackrange_shared.pictures import LUMA


class Classifier(nn.Module):
    """Maps N × 3 × H × W pixels in 0 to 1 to logits. It is frozen and in eval mode.

    A network with one input channel has a `mean` and `std` of length one, and is shown the luma.
    """

    mean: Tensor
    std: Tensor
    luma: Tensor

    def __init__(
        self,
        network: nn.Module,
        *,
        input_size: tuple[int, int],
        mean: Sequence[float] = (0.0, 0.0, 0.0),
        std: Sequence[float] = (1.0, 1.0, 1.0),
        class_names: Sequence[str] | None = None,
        wordnet_ids: Sequence[str] | None = None,
        weights: str = "custom",
    ) -> None:
        super().__init__()
        self.network = network
        self.input_size = input_size
        self.class_names = list(class_names) if class_names else None
        self.wordnet_ids = list(wordnet_ids) if wordnet_ids else None
        self.weights = weights
        for name, values in {"mean": mean, "std": std, "luma": LUMA}.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32).view(-1, 1, 1))
        self.eval().requires_grad_(False)
        self.classes = int(self(torch.zeros(1, 3, *input_size)).shape[1])

    def forward(self, pixels: Tensor, white: float = 1.0) -> Tensor:
        """`white` is the value of a white pixel, so that grey levels need no pass of their own."""
        if len(self.mean) == 1:
            pixels = (pixels * self.luma).sum(1, keepdim=True)
        logits: Tensor = self.network((pixels - self.mean * white) * (1 / (self.std * white)))
        return logits

    def fingerprint(self) -> str:
        digest = xxhash.xxh3_64(str(self.input_size).encode())
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()
