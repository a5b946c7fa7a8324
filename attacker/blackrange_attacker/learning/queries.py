"""Pictures worth asking the victim about. They draw on torch's random state."""

import torch
from torch import Tensor
from torch.nn import functional

from blackrange_shared.models.classifier import Classifier
from blackrange_shared.training.changes import as_pictures, jittered, pgd
from blackrange_shared.training.examples import Images, Size
from blackrange_shared.training.networks import logits_of

_INVERSION_STEPS = 6
_ATTACK_STEPS = 4


def varied(images: Images, count: int, grey: bool) -> Tensor:
    """A draw of the attacker's images, distorted and under some clutter. The victim is sure of
    clean ones, and its answers on them say little about where its classes end."""
    rows = torch.randperm(len(images))[torch.arange(count) % len(images)]
    pictures = jittered(as_pictures(images[rows.numpy()]), 1)
    lighter, darker = shapes(2 * count, images.shape[1:3], grey).chunk(2)
    return (pictures + torch.rand(count, 1, 1, 1) * (lighter - darker)).clamp(0, 1)


def shapes(count: int, size: Size, grey: bool) -> Tensor:
    """Blobs and curved strokes: smooth noise of a few scales, cut at random levels."""
    channels = 1 if grey else 3
    fields = torch.stack([_smooth_noise(count, channels, cells, size) for cells in (3, 5, 8)])
    field = (fields * torch.rand(3, count, 1, 1, 1) ** 2).sum(0)
    field = field / field.std((1, 2, 3), keepdim=True)
    level, sharpness, is_stroke = torch.rand(3, count, 1, 1, 1)
    height = torch.where(
        is_stroke < 0.5, 0.4 - 2 * (field - 2 * level + 1).abs(), field + 1 - 2 * level
    )
    drawn: Tensor = 0.5 + height * (0.3 + 3 * sharpness)
    return drawn.clamp(0, 1).expand(-1, 3, -1, -1)


def _smooth_noise(count: int, channels: int, cells: int, size: Size) -> Tensor:
    noise: Tensor = functional.interpolate(
        torch.randn(count, channels, cells, cells), size, mode="bicubic"
    )
    return noise


def inverted(copy: Classifier, pictures: Tensor, grey: bool) -> Tensor:
    """Each picture is bent and shaded until the copy takes it for a class drawn at random.

    Both changes are smooth, which keeps the result from being merely adversarial.
    """
    count, _, height, width = pictures.shape
    classes = torch.randint(copy.classes, (count,))
    plain = functional.affine_grid(
        torch.eye(2, 3)[None], [1, 3, height, width], align_corners=False
    )
    # Two planes bend, and the others shade.
    coarse = torch.zeros(count, 3 if grey else 5, 7, 7)

    def changed(coarse: Tensor) -> Tensor:
        fields = functional.interpolate(coarse, (height, width), mode="bilinear")
        grid = plain + 0.3 * fields[:, :2].permute(0, 2, 3, 1)
        bent = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
        return (bent + 0.5 * fields[:, 2:]).clamp(0, 1)

    for _ in range(_INVERSION_STEPS):
        coarse = coarse.detach().requires_grad_()
        loss = functional.cross_entropy(logits_of(copy, changed(coarse)), classes, reduction="none")
        (gradient,) = torch.autograd.grad(loss.sum(), coarse)
        length = gradient.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-12
        coarse = coarse - 0.12 * gradient / length * (loss > 0.05).view(-1, 1, 1, 1)
    return changed(coarse).detach()


def attacked(copy: Classifier, pictures: Tensor, radius: float) -> Tensor:
    """Each is pushed towards a random class, by up to 1.5 `radius`: the places where an attack
    will later lean on the copy."""
    classes = torch.randint(copy.classes, (len(pictures),))
    radii = 1.5 * radius * torch.rand(len(pictures), 1, 1, 1)
    return pgd(
        pictures,
        lambda moved: -functional.cross_entropy(logits_of(copy, moved), classes),
        radii,
        _ATTACK_STEPS,
    )
