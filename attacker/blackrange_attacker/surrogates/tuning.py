"""Rewrites a frozen network so that input gradients come faster. Every attack gets the same."""

import copy
from collections import Counter
from contextlib import ExitStack
from typing import Literal

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from blackrange_attacker.surrogates.layers import CHANNELS_LAST, FrozenNorm, PackedConvolution
from blackrange_shared.errors import UsageError

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "float32", "bfloat16"]


def choose_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("The device is cuda, but torch finds no GPU.")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 only where the hardware computes in it: emulated, it is slower."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def tuned(network: nn.Module, sample: Tensor, dtype: torch.dtype) -> nn.Module:
    """A fast copy of `network`, on the device of `sample`, which is an input that it takes."""
    fast = _without_batch_norms(network, sample, dtype)
    fast.requires_grad_(False).to(sample.device, dtype, memory_format=CHANNELS_LAST)  # type: ignore[call-overload]
    if sample.device.type == "cpu" and _can_pack(dtype):
        for name, layer in list(fast.named_modules()):
            if name and isinstance(layer, nn.Conv2d) and PackedConvolution.suits(layer):
                fast.set_submodule(name, PackedConvolution(layer))
    return fast


def _can_pack(dtype: torch.dtype) -> bool:
    """Packing uses operators that not every build of torch has, or has for every type."""
    try:
        layer = PackedConvolution(nn.Conv2d(3, 8, 3, dtype=dtype).requires_grad_(False))
        layer(torch.zeros(1, 3, 8, 8, dtype=dtype))
    except (AttributeError, RuntimeError):
        return False
    return True


def _without_batch_norms(network: nn.Module, sample: Tensor, dtype: torch.dtype) -> nn.Module:
    fast = copy.deepcopy(network)
    feeders = _sole_feeders(fast, sample.cpu())
    for name, norm in list(fast.named_modules()):
        if type(norm) not in (nn.BatchNorm2d, BatchNormAct2d):
            continue
        assert isinstance(norm, nn.BatchNorm2d)
        if norm.running_mean is None or norm.running_var is None or not norm.affine:
            continue
        activation = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
        if (feeder := feeders.get(norm)) is None:
            frozen = FrozenNorm(norm, dtype, sample.device)
            fast.set_submodule(name, nn.Sequential(frozen, activation))
            continue
        statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
        feeder.weight, feeder.bias = fuse_conv_bn_weights(feeder.weight, feeder.bias, *statistics)
        fast.set_submodule(name, activation)
    return fast


def _sole_feeders(network: nn.Module, sample: Tensor) -> dict[nn.Module, nn.Conv2d]:
    """For each batch norm that can be folded, the convolution whose output only it reads.

    They are found in the autograd graph of one pass, which works where symbolic tracing does not.
    """
    makers: dict[object, nn.Conv2d] = {}
    inputs: dict[nn.Module, object] = {}
    calls: Counter[nn.Module] = Counter()

    def note_output(layer: nn.Conv2d, _: object, output: Tensor) -> None:
        calls[layer] += 1
        makers[output.grad_fn] = layer

    def note_input(norm: nn.Module, arguments: tuple[Tensor]) -> None:
        calls[norm] += 1
        inputs[norm] = arguments[0].grad_fn

    with ExitStack() as hooks, torch.enable_grad():
        for layer in network.modules():
            if type(layer) is nn.Conv2d:
                hooks.enter_context(layer.register_forward_hook(note_output))
            elif isinstance(layer, nn.BatchNorm2d):
                hooks.enter_context(layer.register_forward_pre_hook(note_input))
        pending = [network(sample.clone().requires_grad_()).grad_fn]
    readers: Counter[object] = Counter()
    while pending:
        for source, _ in getattr(pending.pop(), "next_functions", ()):
            readers[source] += 1
            if readers[source] == 1:
                pending.append(source)
    return {
        norm: makers[node]
        for norm, node in inputs.items()
        if node in makers and readers[node] == calls[norm] == calls[makers[node]] == 1
    }
