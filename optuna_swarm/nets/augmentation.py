"""Random changes to training images, made to a whole batch at once."""

import math

import torch
from torch import Tensor
from torch.nn import functional

# Limits of each distortion at full strength. Lengths are in half-sides of the image.
ROTATION = math.radians(12)
ZOOM = 0.15
SHEAR = 0.1
SHIFT = 0.17
BEND = 0.04
CONTRAST = 0.2
BRIGHTNESS = 0.2


def augment(images: Tensor, strength: float) -> Tensor:
    """Warp and relight each of the standardised (N, C, H, W) images in its own way."""
    count, _, height, width = images.shape

    def draw(limit: float, *shape: int) -> Tensor:
        return images.new_empty(count, *shape).uniform_(-limit * strength, limit * strength)

    turn = images.new_tensor([[0, -height / width], [width / height, 0]])
    linear = (1 + draw(ZOOM, 1, 1)) * torch.eye(2).to(images) + draw(ROTATION, 1, 1) * turn
    affine = torch.cat([linear + draw(SHEAR, 2, 2), draw(SHIFT, 2, 1)], dim=2)
    # A 4 x 4 mesh carries the affine map exactly, and moving its knots bends the strokes.
    mesh = functional.affine_grid(affine, [count, 1, 4, 4], align_corners=True)
    mesh += draw(BEND, 4, 4, 2)
    grid = _stretch(height).to(images) @ mesh.permute(0, 3, 1, 2) @ _stretch(width).to(images).T
    # Clamping repeats the border, as padding_mode="border" would if Apple's GPU had it.
    warped = functional.grid_sample(
        images, grid.permute(0, 2, 3, 1).clamp(-1, 1), align_corners=True
    )
    return torch.addcmul(draw(BRIGHTNESS, 1, 1, 1), warped, 1 + draw(CONTRAST, 1, 1, 1))


def _stretch(side: int) -> Tensor:
    """The (side, 4) matrix that interpolates linearly between four knots."""
    return (1 - (torch.linspace(0, 3, side)[:, None] - torch.arange(4)).abs()).clamp(min=0)
