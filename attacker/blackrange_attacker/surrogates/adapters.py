"""Fine-tuning a frozen surrogate through a scale and a shift for each channel (Lian et al., 2022).

The weights stay packed, a step costs little more than an input gradient, and what was learnt fits
in a few hundred kilobytes.
"""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor, nn

from blackrange_attacker.surrogates.member import Member

# Pictures, and the loss of the logits for them.
Batch = tuple[Tensor, Callable[[Tensor], Tensor]]


class Adapters:
    """From now on they follow each of the member's convolutions and linear layers."""

    def __init__(self, member: Member) -> None:
        self._member = member
        layers = member.anatomy.weighted
        self._widths = [len(layer.get_parameter("weight")) for layer in layers]
        # A row of scales, less one, and a row of shifts.
        self.values = torch.zeros(2, sum(self._widths), device=member.device)
        first = 0
        for layer, width in zip(layers, self._widths, strict=True):
            layer.register_forward_hook(partial(self._adapt, slice(first, first + width)))
            first += width

    def _adapt(self, channels: slice, layer: nn.Module, _: object, output: Tensor) -> Tensor:
        scale, shift = self.values[:, channels]
        shape = (-1, 1, 1) if isinstance(layer, nn.Conv2d) else (-1,)
        return torch.addcmul(
            shift.to(output).view(shape), output, (1 + scale).to(output).view(shape)
        )

    def train(self, batches: Iterable[Batch], rate: float) -> None:
        """One step of Adam for each batch. A step that overflows is passed over."""
        self.values = values = self.values.clone().requires_grad_()
        optimiser = torch.optim.Adam([values], rate)
        try:
            for pictures, loss in batches:
                optimiser.zero_grad()
                loss(self._member.logits(pictures)).backward()
                if values.grad is not None and values.grad.isfinite().all():
                    optimiser.step()
        finally:
            self.values = values.detach()
