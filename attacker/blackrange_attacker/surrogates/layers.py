"""Frozen layers whose backward pass computes the input's gradient and nothing else."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

CHANNELS_LAST = torch.channels_last
_PACKED_SIZES_KEPT = 2


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, source: Tensor, forward: Any, backward: Any) -> Any:
        context.rule = backward
        return forward(source)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.rule(gradient), None, None


def with_backward(
    source: Tensor, forward: Callable[[Tensor], Tensor], backward: Callable[[Tensor], Tensor]
) -> Tensor:
    """`forward(source)`, with `backward` taking the output's gradient to the input's."""
    output: Tensor = _Differentiated.apply(source, forward, backward)
    return output


class FrozenNorm(nn.Module):
    """A batch norm that could not be folded away. Its backward pass is one product."""

    def __init__(self, norm: nn.BatchNorm2d, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        assert norm.running_mean is not None
        assert norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        # Not buffers: the statistics stay in float32 when the network is cast.
        self.statistics = [
            values.to(device)
            for values in (norm.running_mean, norm.running_var, norm.weight, norm.bias)
        ]
        self.scale = scale.view(-1, 1, 1).to(device, dtype)
        self.eps = norm.eps

    def forward(self, features: Tensor) -> Tensor:
        mean, variance, weight, bias = self.statistics
        return with_backward(
            features,
            lambda source: functional.batch_norm(
                source, mean, variance, weight, bias, eps=self.eps
            ),
            self.scale.mul,
        )


class _Kernel:
    """Weights kept in oneDNN's layout. Torch otherwise reorders them on every call."""

    def __init__(
        self,
        weight: Tensor,
        padding: Sequence[int],
        stride: Sequence[int] = (1, 1),
        bias: Tensor | None = None,
    ) -> None:
        self.weight, self.bias = weight.contiguous(memory_format=CHANNELS_LAST), bias
        self.geometry = (list(padding), list(stride), [1, 1], 1)
        self.packed: dict[torch.Size, Tensor] = {}

    def __call__(self, features: Tensor) -> Tensor:
        size = features.shape[1:]
        if size not in self.packed:
            if len(self.packed) == _PACKED_SIZES_KEPT:
                del self.packed[next(iter(self.packed))]
            self.packed[size] = torch.ops.mkldnn._reorder_convolution_weight(
                self.weight, *self.geometry, [4, *size]
            )
        features = features.contiguous(memory_format=CHANNELS_LAST)
        output: Tensor = torch.ops.mkldnn._convolution_pointwise(
            features, self.packed[size], self.bias, *self.geometry, "none", [], ""
        )
        return output


class PackedConvolution(nn.Conv2d):
    """A convolution on the CPU whose backward pass is a forward convolution too.

    With stride s, each of the s × s phases of the input has a small kernel of its own, and a pixel
    shuffle interleaves their results. That suits the stem above all, whose three input channels
    would leave most of each vector register empty.
    """

    @staticmethod
    def suits(layer: nn.Module) -> bool:
        if type(layer) is not nn.Conv2d or isinstance(layer.padding, str):
            return False
        return (
            (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
            and layer.stride[0] == layer.stride[1]
            and (layer.stride[0] == 1 or layer.in_channels <= 4)
            and all(pad < side for pad, side in zip(layer.padding, layer.kernel_size, strict=True))
        )

    def __init__(self, layer: nn.Conv2d) -> None:
        vars(self).update(vars(layer))  # networks read their layers' weights and shapes
        stride, self.margins = layer.stride[0], [int(pad) for pad in layer.padding]
        self.ahead = _Kernel(layer.weight, self.margins, layer.stride, layer.bias)
        height, width = layer.kernel_size
        padded = functional.pad(layer.weight, (0, -width % stride, 0, -height % stride))
        phases = functional.pixel_unshuffle(padded, stride).transpose(0, 1).flip(2, 3)
        trim = self.margins if stride == 1 else (0, 0)
        self.back = _Kernel(phases, [phases.shape[2] - 1 - trim[0], phases.shape[3] - 1 - trim[1]])

    def forward(self, features: Tensor) -> Tensor:
        if self.stride[0] == 1:
            return with_backward(features, self.ahead, self.back)
        (top, left), (height, width) = self.margins, features.shape[2:]

        def backward(gradient: Tensor) -> Tensor:
            whole = functional.pixel_shuffle(self.back(gradient), self.stride[0])
            bottom, right = top + height - whole.shape[2], left + width - whole.shape[3]
            return functional.pad(whole, (-left, right, -top, bottom))

        return with_backward(features, self.ahead, backward)
