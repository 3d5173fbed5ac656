"""Run plain layers quickly on a CPU, with the same weights and the same result.

Maps are kept as (H, W, N, C). Every step across pixels, be it a pooling or a Fourier transform,
then works on long unbroken runs of memory.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..layers import FlattenPixels
from .fourier import Axis, count_planes, fourier_convolution

MAX_SPECTRUM = 2**26
"""The most values that one layer's transformed kernels, or transformed batch, may hold."""


def run_fast(layers: nn.Sequential, images: Tensor) -> Iterator[Tensor]:
    """Yield each layer's output for (N, C, H, W) ``images``, in autocast's dtype if it is on.

    A convolution's output, and that of a pooling after it, is still without its bias.
    """
    if torch.is_autocast_enabled("cpu"):
        images = images.to(torch.get_autocast_dtype("cpu"))
    x, bias = images.permute(2, 3, 0, 1), None
    for layer in layers:
        # A bias commutes with pooling, after which there is a quarter as much to add it to.
        if bias is not None and not isinstance(layer, nn.MaxPool2d | nn.AvgPool2d):
            x, bias = x + bias.to(x.dtype), None
        with torch.autocast("cpu", enabled=False):
            x = _apply(layer, x)
        if isinstance(layer, nn.Conv2d):
            bias = layer.bias
        yield x.permute(2, 3, 0, 1) if x.ndim == 4 else x


def _apply(layer: nn.Module, x: Tensor) -> Tensor:
    match layer:
        case nn.ZeroPad2d():
            return x  # convolve() pads for itself
        case nn.Conv2d():
            return convolve(x, layer.weight)
        case nn.MaxPool2d() | nn.AvgPool2d():
            return pool(x, largest=isinstance(layer, nn.MaxPool2d))
        case nn.AdaptiveAvgPool2d():
            return x.mean((0, 1), keepdim=True)
        case nn.BatchNorm2d():
            return layer(x.reshape(-1, x.shape[3], 1, 1)).view(x.shape)
        case FlattenPixels():
            return x.permute(2, 0, 1, 3).flatten(1)
        case nn.Dropout(training=True):
            return dropout(x, layer.p)
        case nn.Linear():
            return functional.linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))
    return layer(x)


def convolve(maps: Tensor, weight: Tensor) -> Tensor:
    """Convolve (H, W, N, C) maps with (O, C, K, K) weights, same-padded, in the cheapest form."""
    kernel = weight.shape[2]
    rows, columns = Axis.of(maps.shape[0], kernel), Axis.of(maps.shape[1], kernel)
    top, left = (kernel - 1) // 2 - rows.before, (kernel - 1) // 2 - columns.before
    # Taps that only ever meet padding are left out.
    weight = weight[:, :, top : top + rows.taps, left : left + columns.taps].to(maps.dtype)
    if maps.shape[3] <= 3 or rows.taps == columns.taps == 1:
        return patch_convolution(maps, weight, rows, columns)
    if _fourier_pays(maps, len(weight), rows, columns):
        return fourier_convolution(maps, weight, rows, columns)
    return direct_convolution(maps, weight, rows, columns)


def _fourier_pays(maps: Tensor, outputs: int, rows: Axis, columns: Axis) -> bool:
    """Compare estimates of the time, in multiply-adds. A timing would make results vary."""
    height, width, count, channels = maps.shape
    planes, taps = count_planes(rows, columns), rows.taps * columns.taps
    if planes * max(channels * outputs, count * channels, count * outputs) > MAX_SPECTRUM:
        return False
    mixing = planes * channels * outputs * (count + taps + 20)
    transforms = planes * count * (channels + outputs) * (2 * width + height + 20) * 2 / 3
    # In fp32 PyTorch's matrix products run at about half the speed of its convolutions.
    handicap = 1 if maps.dtype == torch.bfloat16 else 2
    return handicap * (mixing + transforms) < height * width * taps * count * channels * outputs


def patch_convolution(maps: Tensor, weight: Tensor, rows: Axis, columns: Axis) -> Tensor:
    """Multiply every patch by the weights at once: oneDNN is slow on very few channels."""
    padding = (0, 0, columns.before, columns.after, rows.before, rows.after)
    padded = functional.pad(maps.permute(3, 0, 1, 2).contiguous(), padding)
    patches = padded.unfold(1, rows.taps, 1).unfold(2, columns.taps, 1).permute(0, 4, 5, 1, 2, 3)
    weight = weight.flatten(1)
    return (patches.reshape(weight.shape[1], -1).T @ weight.T).view(*maps.shape[:3], -1)


def direct_convolution(maps: Tensor, weight: Tensor, rows: Axis, columns: Axis) -> Tensor:
    """Call oneDNN's own convolution, on channels-last memory."""
    images = maps.permute(2, 0, 1, 3).contiguous().permute(0, 3, 1, 2)
    result = functional.conv2d(images, weight, padding=(rows.after, columns.after))
    result = result[:, :, rows.after - rows.before :, columns.after - columns.before :]
    return result.permute(2, 3, 0, 1).contiguous()


def pool(maps: Tensor, *, largest: bool) -> Tensor:
    """Take the largest or the mean of each 2 x 2 square of (H, W, N, C) maps."""
    return _Halve.apply(_Halve.apply(maps, 1, largest), 0, largest)


class _Halve(torch.autograd.Function):
    """Pool neighbours along one axis.

    PyTorch's pooling handles a 64-bit index for each result. A mask in the maps' own dtype keeps
    every step vectorised, and as there, the first of two equals gets the gradient.
    """

    @staticmethod
    def forward(context: Any, maps: Tensor, axis: int, largest: bool) -> Tensor:
        first, second = _pairs(maps, axis)
        context.shape, context.axis, context.share = maps.shape, axis, 0.5
        if not largest:
            return torch.lerp(first, second, 0.5)
        if context.needs_input_grad[0]:
            context.share = torch.gt(second, first, out=first.new_empty(first.shape))
        return torch.maximum(first, second)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        leftover = context.shape[context.axis] % 2
        result = (gradient.new_zeros if leftover else gradient.new_empty)(context.shape)
        first, second = _pairs(result, context.axis)
        torch.mul(gradient, context.share, out=second)
        torch.sub(gradient, second, out=first)
        return result, None, None


def _pairs(maps: Tensor, axis: int) -> tuple[Tensor, ...]:
    pairs = maps.shape[axis] // 2
    return maps.narrow(axis, 0, 2 * pairs).unflatten(axis, (pairs, 2)).unbind(axis + 1)


def dropout(x: Tensor, share: float) -> Tensor:
    """Drop ``share`` of the values, to the nearest 1/256, with eight decisions a random draw."""
    dropped = round(256 * share)
    words = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
    return x * draws.ge_(dropped).mul_(256 / (256 - dropped))
