"""How a CNN is regularised and trained under each protocol."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Recipe:
    """Everything about a CNN's training that the search does not choose."""

    learning_rate: float = 0.001
    relative_rate: float | None = None
    """If set, the rate of each layer's weights, as a multiple of their initial deviation."""
    betas: tuple[float, float] = (0.9, 0.999)
    one_cycle: bool = False
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    dropout: float = 0.0
    """Before every dense layer."""
    batch_norm: bool = False
    pool_first: bool = False
    """Pool straight after a convolution, so that what follows has a quarter of the work."""
    augmented: bool = False

    def groups(self, net: nn.Module) -> list[dict[str, Any]]:
        """Return AdamW's parameter groups, each with its peak learning rate."""
        weights = [parameter for parameter in net.parameters() if parameter.ndim > 1]
        others = [parameter for parameter in net.parameters() if parameter.ndim == 1]
        groups = [{"params": others, "lr": self.learning_rate, "weight_decay": 0.0}] + [
            {"params": [weight], "lr": self._peak(weight), "weight_decay": self.weight_decay}
            for weight in weights
        ]
        return [{**group, "betas": self.betas} for group in groups]

    def _peak(self, weight: Tensor) -> float:
        if self.relative_rate is None:
            return self.learning_rate
        # Adam moves every weight by about the rate, so no one rate suits narrow and wide layers.
        fans = weight.numel() / weight.shape[0] + weight.numel() / weight.shape[1]
        return self.relative_rate * math.sqrt(2 / fans)

    def rate(self, progress: float) -> float:
        """Return the share of the learning rate to use when ``progress`` runs from 0 to 1."""
        if not self.one_cycle:
            return 1.0
        return max(0.0, min(0.1 + 0.9 * progress / 0.2, (1 - progress) / 0.8))

    def distortion(self, epochs: float) -> float:
        """Return the strength for `augment`: images that are seen only once need little."""
        return min(1.0, math.log2(1 + epochs) / 4) if self.augmented else 0.0


HELDOUT = Recipe(
    learning_rate=0.03,
    relative_rate=0.25,
    betas=(0.8, 0.99),
    one_cycle=True,
    weight_decay=0.1,
    label_smoothing=0.1,
    dropout=0.125,
    batch_norm=True,
    pool_first=True,
    augmented=True,
)
# ReLU and max-pooling commute, so pooling first leaves the paper's net as it is.
SIGN_PAPER = Recipe(pool_first=True)
INDIC_PAPER = Recipe(dropout=0.5, batch_norm=True)

# Limits of each distortion at full strength. Lengths are in half-sides of the image.
ROTATION = math.radians(12)
ZOOM = 0.15
SHEAR = 0.1
SHIFT = 0.17
BEND = 0.04
CONTRAST = 0.2
BRIGHTNESS = 0.2


def augment(images: Tensor, strength: float) -> Tensor:
    """Warp and relight each of the standardised (N, C, H, W) images in its own way.

    Nothing is mirrored, since that can turn one sign or glyph into another.
    """
    count, _, height, width = images.shape

    def draw(limit: float, *shape: int) -> Tensor:
        return images.new_empty(count, *shape).uniform_(-limit * strength, limit * strength)

    turn = images.new_tensor([[0, -height / width], [width / height, 0]])
    linear = (1 + draw(ZOOM, 1, 1)) * torch.eye(2).to(images) + draw(ROTATION, 1, 1) * turn
    affine = torch.cat([linear + draw(SHEAR, 2, 2), draw(SHIFT, 2, 1)], dim=2)
    # A 4 x 4 mesh carries the affine map exactly, and moving its knots bends the strokes.
    mesh = functional.affine_grid(affine, [count, 1, 4, 4], align_corners=True) + draw(
        BEND, 4, 4, 2
    )
    grid = _stretch(height).to(images) @ mesh.permute(0, 3, 1, 2) @ _stretch(width).to(images).T
    warped = functional.grid_sample(
        images, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=True
    )
    return torch.addcmul(draw(BRIGHTNESS, 1, 1, 1), warped, 1 + draw(CONTRAST, 1, 1, 1))


def _stretch(side: int) -> Tensor:
    """The (side, 4) matrix that interpolates linearly between four knots."""
    return (1 - (torch.linspace(0, 3, side)[:, None] - torch.arange(4)).abs()).clamp(min=0)
