"""What the region nets see: three horizontal bands of an image, as pixels or as edges."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

N_REGIONS = 3
_GRID_ROWS = 9
_DIRECTIONS = 8
_COMPONENTS = 48
_SHRINKAGE = 1.0  # how much isotropic noise is added to a person's variation before whitening
_AMPLE = 20  # images a person above which no copies are made
_SHIFTS = ((0, 1), (0, -1), (1, 0), (-1, 0))
_CHUNK = 64  # images whose edge maps are held at a time


class PixelRegions(nn.Module):
    """The paper's input: each band's pixels, scaled to [-1, 1]."""

    operations = 0

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        height, width, channels = shape
        if height < N_REGIONS:
            raise ValueError(f"Images {height} pixels high have no three bands. Use larger ones.")
        self.rows = [len(range(band, height, N_REGIONS)) for band in range(N_REGIONS)]
        self.widths = [rows * width * channels for rows in self.rows]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [band.flatten(1) / 127.5 - 1 for band in pixels.split(self.rows, dim=1)]

    def examples(self, pixels: Tensor, labels: Tensor, *, fit: bool) -> tuple[list[Tensor], Tensor]:
        """Return each region's training inputs, and their labels."""
        return self(pixels), labels


class EdgeRegions(nn.Module):
    """The default input: edges on a coarse grid, turned to the axes that tell persons apart.

    Fixed filters measure edges in eight directions. Pooling them over nine rows of cells forgives
    small movements and changes of light. A linear layer for each band then damps the ways in
    which one person's images vary, and keeps the main components of what remains.
    """

    def __init__(self, shape: Sequence[int], n_persons: int) -> None:
        super().__init__()
        height, width, _ = shape
        columns = min(max(round(_GRID_ROWS * width / height), 2), 2 * _GRID_ROWS)
        self.filters = nn.Buffer(_edge_filters())
        self.down = nn.Buffer(_windows(height, _GRID_ROWS))
        self.across = nn.Buffer(_windows(width, columns))
        features = _GRID_ROWS // N_REGIONS * columns * _DIRECTIONS
        # Telling n persons apart can take n axes.
        self.widths = [min(max(_COMPONENTS, n_persons), features)] * N_REGIONS
        self.axes = nn.ModuleList(nn.Linear(features, kept) for kept in self.widths)
        filtering = _DIRECTIONS * height * (width * (9 + columns) + _GRID_ROWS * columns)
        self.operations = filtering + features * sum(self.widths)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self._project(self._edges(pixels))

    def examples(self, pixels: Tensor, labels: Tensor, *, fit: bool) -> tuple[list[Tensor], Tensor]:
        """Return each region's training inputs and their labels; if ``fit``, choose the axes."""
        edges, labels = self._with_copies(pixels, labels)
        if fit:
            for linear, band in zip(self.axes, edges.unbind(1), strict=True):
                axes = _lda(band.cpu().double(), labels.cpu(), self.widths[0]).to(band)
                linear.load_state_dict({"weight": axes.T, "bias": -band.mean(0) @ axes})
        return self._project(edges), labels

    def _project(self, edges: Tensor) -> list[Tensor]:
        return [linear(band) for linear, band in zip(self.axes, edges.unbind(1), strict=True)]

    def _edges(self, pixels: Tensor) -> Tensor:
        """Turn (N, H, W, C) pixels into (N, regions, features)."""
        grey = functional.pad(pixels.mean(3).unsqueeze(1), (1, 1, 1, 1), mode="replicate")
        cells = self.down @ (functional.conv2d(grey, self.filters).relu() @ self.across.T)
        cells = cells / (cells.mean((1, 2, 3), keepdim=True) + 1e-2)  # contrast does not count
        return cells.sqrt().transpose(1, 2).flatten(1).unflatten(1, (N_REGIONS, -1))

    def _with_copies(self, pixels: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the images' edges, joined by mirrored and shifted copies while they are few."""

        def edges_of(images: Tensor) -> Tensor:
            return torch.cat([self._edges(part.to(self.filters)) for part in images.split(_CHUNK)])

        edges = edges_of(pixels)
        if len(labels) > _AMPLE * len(labels.unique()):
            return edges, labels
        views = [edges, *(edges_of(_shifted(pixels, *shift)) for shift in _SHIFTS)]
        # A mirrored face is the same person, but a mirrored ear is not: let the images decide.
        mirrored = edges_of(pixels.flip(2))
        means = _means(edges.flatten(1).float(), labels)
        nearest = torch.cdist(mirrored.flatten(1).float(), means).argmin(1)
        chance = 1 / len(labels.unique())
        if (nearest == labels).float().mean() > (1 + chance) / 2:
            views.append(mirrored)
        return torch.cat(views), labels.repeat(len(views))


def _edge_filters() -> Tensor:
    """Return (directions, 1, 3, 3) filters: the slope of brightness along each direction."""
    angles = torch.arange(_DIRECTIONS).view(-1, 1, 1, 1) * (2 * math.pi / _DIRECTIONS)
    slope = torch.tensor([[0.0, 0.0, 0.0], [-0.5, 0.0, 0.5], [0.0, 0.0, 0.0]])
    return angles.cos() * slope + angles.sin() * slope.T


def _windows(size: int, cells: int) -> Tensor:
    """Return (cells, size) weights that average overlapping Gaussian windows along one side."""
    positions = (torch.arange(size) + 0.5) * (cells / size)
    centres = torch.arange(cells).unsqueeze(1) + 0.5
    # The floor keeps the tails from becoming denormal numbers, which multiply slowly.
    return (-0.5 * ((positions - centres) / 0.6) ** 2).softmax(1).clamp(min=1e-12)


def _shifted(pixels: Tensor, down: int, across: int) -> Tensor:
    """Move the images by a third of a cell for each step, repeating their border."""
    _, height, width, _ = pixels.shape
    step = max(1, round(height / _GRID_ROWS / 3))
    rows = (torch.arange(height) - down * step).clamp(0, height - 1)
    columns = (torch.arange(width) - across * step).clamp(0, width - 1)
    return pixels[:, rows][:, :, columns]


def _means(features: Tensor, labels: Tensor) -> Tensor:
    """Return each person's mean row."""
    counts = labels.bincount().clamp(min=1).unsqueeze(1)
    return (
        features.new_zeros(len(counts), features.shape[1]).index_add(0, labels, features) / counts
    )


def _lda(features: Tensor, labels: Tensor, kept: int) -> Tensor:
    """Return the (features, kept) axes of regularised discriminant analysis, at unit variance."""
    within = features - _means(features, labels)[labels]
    variances, axes = torch.linalg.eigh(within.T @ within / len(within))
    whitening = axes * (variances + _SHRINKAGE * variances.mean() + 1e-6).rsqrt()
    whitened = (features - features.mean(0)) @ whitening
    variances, axes = torch.linalg.eigh(whitened.T @ whitened / len(whitened))
    return whitening @ axes[:, -kept:] * (variances[-kept:].mean() + 1e-6).rsqrt()
