"""One surrogate, fed with pictures at the victim's scale and answering in the victim's classes."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from blackrange_attacker.surrogates.anatomy import Forward, dissect, wrapped
from blackrange_attacker.surrogates.classes import matching_classes
from blackrange_attacker.surrogates.layers import CHANNELS_LAST
from blackrange_attacker.surrogates.tuning import tuned
from blackrange_shared.errors import UsageError
from blackrange_shared.models.classifier import Classifier
from blackrange_shared.wire import ModelDetails

Size = tuple[int, int]

_SMALLEST_USEFUL_SIDE = 64


class _ReachedError(Exception):
    """Ends a forward pass at the layer that a feature loss reads."""


class _Cast(nn.Module):
    """Casts after the classifier's normalisation, which needs float32 to keep grey levels apart."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = network, dtype

    def forward(self, pixels: Tensor) -> Any:
        return self.network(pixels.to(self.dtype, memory_format=CHANNELS_LAST)).float()


class Member:
    """It takes over `classifier`, whose network it replaces with a tuned one."""

    def __init__(
        self,
        name: str,
        classifier: Classifier,
        victim: ModelDetails,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.name, self.device, self.victim_size = name, device, victim.input_size
        self.description = {
            "name": name,
            "weights": classifier.weights,
            "fingerprint": classifier.fingerprint(),
            "precision": str(dtype).removeprefix("torch."),
            "device": device.type,
        }
        places = matching_classes(classifier, victim)
        self.knows_victims_classes = places is not None
        reordered = places not in (None, list(range(classifier.classes)))
        self._places = torch.tensor(places, device=device) if reordered else None

        sample = torch.zeros(1, len(classifier.mean), *classifier.input_size)
        with FlopCounterMode(display=False) as counter:
            classifier.network(sample)
        self.operations = counter.get_total_flops()
        sample = sample.to(device)
        classifier.network = _Cast(tuned(classifier.network, sample, dtype), dtype)
        self.classifier = classifier.to(device)
        self.anatomy = dissect(classifier.network, sample)
        self._sizes: dict[Size, Size] = {}
        # What refinements work out once and keep, such as the clean features of the pool.
        self.memory: dict[Hashable, Any] = {}

    def logits(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self._resized(pictures))
        return logits if self._places is None else logits[:, self._places]

    def features(self, pictures: Tensor, depth: float) -> Tensor:
        """The output of the layer at `depth`, without running those after it."""
        caught = []

        def catch(_: nn.Module, forward: Forward, *inputs: Any, **options: Any) -> Tensor:
            caught.append(forward(*inputs, **options))
            raise _ReachedError

        pictures = self._resized(pictures)
        with wrapped([self.layer_at(depth)], catch), suppress(_ReachedError):
            self.classifier(pictures)
        return caught[0]

    def logits_and_features(self, pictures: Tensor, depth: float) -> tuple[Tensor, Tensor]:
        caught = []

        def catch(_: nn.Module, forward: Forward, *inputs: Any, **options: Any) -> Tensor:
            caught.append(forward(*inputs, **options))
            return caught[-1].clone()  # the next layer may work in place

        with wrapped([self.layer_at(depth)], catch):
            return self.logits(pictures), caught[-1]

    def layer_at(self, depth: float) -> nn.Module:
        if not (trunk := self.anatomy.trunk):
            raise UsageError(f"A feature loss does not fit {self.name}: it has no middle layer.")
        return trunk[round(depth * (len(trunk) - 1))]

    def input_size(self, picture: Size) -> Size:
        """The network's own size for a whole picture, and less for a smaller view if it can."""
        if picture not in self._sizes:
            native = self.classifier.input_size
            height, width = (
                min(own, max(_SMALLEST_USEFUL_SIDE, round(own * side / whole)))
                for own, side, whole in zip(native, picture, self.victim_size, strict=True)
            )
            self._sizes[picture] = (height, width) if self._takes((height, width)) else native
        return self._sizes[picture]

    def _takes(self, size: Size) -> bool:
        if size == self.classifier.input_size:
            return True
        try:
            self.classifier(torch.zeros(1, 3, *size, device=self.device))
        except (AssertionError, RuntimeError, ValueError):
            return False
        return True

    def _resized(self, pictures: Tensor) -> Tensor:
        given = (pictures.shape[2], pictures.shape[3])
        if (size := self.input_size(given)) == given:
            return pictures
        resized: Tensor = functional.interpolate(
            pictures, size, mode="bilinear", antialias=size[0] < given[0]
        )
        return resized
