"""Convolution as a product of spectra, in real matrix products alone.

On small maps a Fourier transform is best done by multiplying with its matrix: that runs at the
processor's full speed in bfloat16, which no FFT library offers. Each frequency then mixes the
channels with one complex product, whatever the kernel's size. Gauss's identity does that in
three real products, (a + ib)(c + id) = [c(a + b) - b(c + d)] + i[c(a + b) + a(d - c)], and its
sums are folded into the transforms, so a frequency is three real *planes*.

Down the rows the frequencies are offset by half a step. They then fall into conjugate pairs with
none left over, and a real image needs exactly half of them.
"""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Axis(NamedTuple):
    """One side of the maps, and the taps of the kernel that can reach a pixel along it."""

    side: int
    before: int
    """Taps before the centre."""
    after: int

    @classmethod
    def of(cls, side: int, kernel: int) -> Axis:
        return cls(side, min((kernel - 1) // 2, side - 1), min(kernel // 2, side - 1))

    @property
    def taps(self) -> int:
        return self.before + 1 + self.after

    @property
    def period(self) -> int:
        """The shortest cycle in which the kernel wraps round onto zeros only."""
        return self.side + self.after


def count_planes(rows: Axis, columns: Axis) -> int:
    """Return how many real matrix products mix the channels."""
    return 3 * math.ceil(rows.period / 2) * columns.period


def fourier_convolution(maps: Tensor, weight: Tensor, rows: Axis, columns: Axis) -> Tensor:
    """Convolve (H, W, N, C) maps with (O, C, rows.taps, columns.taps) weights to (H, W, N, O)."""
    height, width, count, channels = maps.shape
    outputs = len(weight)
    down, across, of_kernel, back, up = _transforms(rows, columns, maps.dtype)

    spectra = (down @ maps.reshape(height, -1)).view(-1, 2 * width, count * channels)
    spectra = torch.bmm(across, spectra).view(-1, count, channels)
    kernels = (of_kernel @ weight.reshape(outputs * channels, -1).T).view(-1, outputs, channels)
    mixed = _Mix.apply(spectra, kernels).view(len(back), -1, count * outputs)
    result = up @ torch.bmm(back, mixed).view(2 * len(back), -1)
    return result.view(height, width, count, outputs)


class _Mix(torch.autograd.Function):
    """``spectra @ kernels.mT``. Autograd's own gradient would need a slow transposing copy."""

    @staticmethod
    def forward(context: Any, spectra: Tensor, kernels: Tensor) -> Tensor:
        context.save_for_backward(spectra, kernels)
        return spectra @ kernels.mT

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        spectra, kernels = context.saved_tensors
        return gradient @ kernels, gradient.mT @ spectra


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)  # what a validation pass caches must serve training too
def _transforms(rows: Axis, columns: Axis, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Return the five matrices, in the order in which `fourier_convolution` applies them."""
    half = math.ceil(rows.period / 2)
    row_waves, row_taps = _waves(rows, (torch.arange(half).double() + 0.5) / (2 * half))
    waves, taps = _waves(columns, torch.arange(columns.period).double() / columns.period)

    down = torch.stack([row_waves.real, row_waves.imag], dim=1).flatten(0, 1)
    up = down.T / half

    waves = torch.cat([waves, 1j * waves], dim=1)  # for a row's real part, then its imaginary part
    a, b = waves.real, waves.imag
    across = torch.cat([a + b, a, b])
    back = torch.cat([a + b, b, -a]).T / columns.period

    kernel = torch.einsum("ur,vs->uvrs", row_taps, taps).flatten(2)
    c, d = kernel.real, kernel.imag
    of_kernel = torch.cat([c, d - c, c + d], dim=1).flatten(0, 1)

    matrices = down, across.repeat(half, 1, 1), of_kernel, back.repeat(half, 1, 1), up
    return tuple(matrix.to(dtype).contiguous() for matrix in matrices)


def _waves(axis: Axis, frequencies: Tensor) -> tuple[Tensor, Tensor]:
    """Return the transforms of the pixels and of the taps, a row for each frequency."""
    turns = 2j * math.pi * frequencies[:, None]
    pixels, taps = torch.arange(axis.side), torch.arange(-axis.before, axis.after + 1)
    return torch.exp(-turns * pixels), torch.exp(turns * taps)
