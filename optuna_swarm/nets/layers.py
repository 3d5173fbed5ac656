"""An architecture as a list of plain values, and the ordinary PyTorch layers that it means."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn


class Layer(NamedTuple):
    """A convolution (stride 1, same padding), a 2x2 pooling, each map's mean or a dense layer."""

    kind: Literal["conv", "max", "average", "global", "dense"]
    width: int = 0
    """Maps or units."""
    kernel: int = 0

    def __str__(self) -> str:
        if self.kind == "conv":
            return f"conv {self.width}@{self.kernel}x{self.kernel}"
        return f"dense {self.width}" if self.kind == "dense" else f"{self.kind}-pool"


class LayerStyle(NamedTuple):
    """What surrounds each `Layer`."""

    batch_norm: bool = False
    dropout: float = 0.0
    """Before every dense layer."""
    pool_first: bool = False
    """Pool straight after a convolution, so that what follows has a quarter of the work."""


class Shape(NamedTuple):
    """What one image has become; after a dense layer it is 1 x 1 x units."""

    height: int
    width: int
    channels: int

    @property
    def values(self) -> int:
        return self.height * self.width * self.channels

    @property
    def can_pool(self) -> bool:
        return min(self.height, self.width) >= 2

    def shrunk_to(self, side: int | None) -> Shape:
        """Return this shape with its longer side at most ``side``, if that is given."""
        scale = min(1, side / max(self.height, self.width)) if side else 1
        height, width = (max(1, round(scale * length)) for length in self[:2])
        return Shape(height, width, self.channels)

    def after(self, layer: Layer) -> Shape:
        if layer.kind == "conv":
            return self._replace(channels=layer.width)
        if layer.kind == "dense":
            return Shape(1, 1, layer.width)
        if layer.kind == "global":
            return Shape(1, 1, self.channels)
        return Shape(self.height // 2, self.width // 2, self.channels)


def with_inputs(layers: Sequence[Layer], shape: Shape) -> Iterator[tuple[Layer, Shape]]:
    """Pair each layer with the shape that it receives."""
    for layer in layers:
        yield layer, shape
        shape = shape.after(layer)


def count_operations(layers: Sequence[Layer], shape: Shape) -> int:
    """Return the multiply-adds for one image, padding included."""
    return sum(
        given.values * layer.width * (layer.kernel**2 if layer.kind == "conv" else 1)
        for layer, given in with_inputs(layers, shape)
    )


class Resize(nn.Module):
    """Check that pixels are of (H, W, C) ``shape``, and bring them to (height, width) ``size``.

    This is Pillow's bilinear filter as two matrix products, which every device and exporter has.
    Pixels that are of that size already pass as they are.
    """

    def __init__(self, shape: Sequence[int], size: Sequence[int]) -> None:
        super().__init__()
        self.shape, self.resized = tuple(shape), (*size, shape[2])
        self.down = nn.Buffer(_triangle_filter(shape[0], size[0]), persistent=False)
        self.across = nn.Buffer(_triangle_filter(shape[1], size[1]), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        if pixels.shape[1:] == self.resized:
            return pixels
        if pixels.shape[1:] != self.shape:
            raise ValueError(
                f"The pixels are shaped {tuple(pixels.shape)}, but this net takes "
                f"(N, H, W, C) = (N, {', '.join(map(str, self.shape))})."
            )
        images = pixels.permute(0, 3, 1, 2).to(self.down.dtype)
        return (self.down @ images @ self.across.T).permute(0, 2, 3, 1)


def _triangle_filter(old: int, new: int) -> Tensor:
    centres = (torch.arange(new).unsqueeze(1) + 0.5) * old / new
    weights = (1 - (torch.arange(old) + 0.5 - centres).abs() / max(old / new, 1)).clamp(min=0)
    return weights / weights.sum(dim=1, keepdim=True)


class FlattenPixels(nn.Module):
    """Flatten (N, C, H, W) maps pixel by pixel, the order in which the fast path keeps them."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


def plain_layers(layers: Sequence[Layer], shape: Shape, style: LayerStyle) -> nn.Sequential:
    """Build ``layers``, of which the last is the dense output, for (N, C, H, W) images."""
    modules: list[nn.Module] = []
    previous = None
    for layer, given in with_inputs(layers, shape):
        if layer.kind == "conv":
            modules += _convolution(layer, given, style)
        elif layer.kind == "dense":
            modules += [FlattenPixels()] if previous != "dense" else []
            modules += [nn.Dropout(style.dropout)] if style.dropout else []
            modules += [nn.Linear(given.values, layer.width), nn.ReLU()]
        elif layer.kind == "global":
            modules.append(nn.AdaptiveAvgPool2d(1))
        else:
            passed = 1 + style.batch_norm if style.pool_first and previous == "conv" else 0
            pool = nn.MaxPool2d(2) if layer.kind == "max" else nn.AvgPool2d(2)
            modules.insert(len(modules) - passed, pool)
        previous = layer.kind
    return nn.Sequential(*modules[:-1])  # the output has no ReLU


def _convolution(layer: Layer, given: Shape, style: LayerStyle) -> Iterator[nn.Module]:
    if layer.kernel % 2 == 0:
        yield nn.ZeroPad2d((0, 1, 0, 1))  # what padding="same" does, without its warning
    padding = (layer.kernel - 1) // 2
    yield nn.Conv2d(
        given.channels, layer.width, layer.kernel, 1, padding, bias=not style.batch_norm
    )
    if style.batch_norm:
        # A trial may last only a few dozen steps, which the usual momentum of 0.1 cannot follow.
        yield nn.BatchNorm2d(layer.width, momentum=0.3)
    yield nn.ReLU()
