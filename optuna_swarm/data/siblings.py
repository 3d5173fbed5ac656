"""Find siblings: flipped, cropped or turned copies of one photograph, as augmentation makes them.

An image's likely siblings are narrowed in three steps, each dearer for a pair than the last:
nearest neighbours by tone, a search over crops and flips, and affine registration (Baker and
Matthews, 2004). The similarity of a pair is the correlation of their gradients once registered.
Coordinates run from -0.5 to 0.5 across an image.
"""

import re
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from .labels import Indices, Text
from .pixels import Pixels

type Floats = NDArray[np.float32]

# Separate shots of one face can reach 0.98, and siblings that were also blurred fall to 0.96.
# So the lower bar is for sets in which most images have a sibling.
STRICT, LOOSE = 0.99, 0.955
AUGMENTED = 0.97  # the median similarity to the nearest image, above which a set is such a one

_SIDE = 32  # images are compared in grey at this size
_CENTRE = 0.7  # the share of an image's side that its siblings are taken to show too
_COARSE, _FINE = 12, 22  # samples across that centre, for the search and for registration
_NEIGHBOURS = 160
_CANDIDATES = 3
_STEPS = 4  # of registration
_CHUNK = 32  # images matched at a time
_CROPS = [  # (side, down, right) of the windows in which another image's centre is sought
    (side, down * step, right * step)
    for side, step in ((0.7, 0.05), (0.77, 0.05), (0.85, 0.04))
    for down in range(-2, 3)
    for right in range(-2, 3)
]
_EXPORT_MARK = re.compile(
    r"\.rf\.[0-9a-f]+$"  # Roboflow
    r"|\.[a-z]+_[0-9a-f]{8}-[0-9a-f-]{27}$"  # Augmentor
    r"|([-_ ](aug|augmented|flip|flipped|[hv]flip|mirror|mirrored|rot|rotated|crop|cropped)"
    r"[-_]?\d*)+$"
)


def by_name(names: Text) -> Indices:
    """Number the images so that those which an export named after one original share a number."""
    stems = [name.lower().rpartition(".")[0] or name for name in names.tolist()]
    originals = [_EXPORT_MARK.sub("", stem) for stem in stems]
    marked = {original for original, stem in zip(originals, stems, strict=True) if original != stem}
    keys = [original if original in marked else f"/{at}" for at, original in enumerate(originals)]
    return np.unique(keys, return_inverse=True)[1]


def closest(pixels: Pixels, queries: Indices) -> tuple[Indices, Floats]:
    """Return the likeliest siblings (queries, k) of some of the images, and their similarity."""
    if len(pixels) < 2:
        return np.zeros((len(queries), 1), np.int64), np.zeros((len(queries), 1), np.float32)
    grey = _shrink(pixels)
    tones = _tones(grey)
    count = min(_NEIGHBOURS + 1, len(grey))
    neighbours = KDTree(tones).query(tones[queries], count, eps=0.5)[1]
    centres = _windows(grey, [(_CENTRE, 0, 0)])[:, 0]
    templates = _gradients(np.stack([centres, centres[..., ::-1]], axis=1))
    smooth = ndimage.gaussian_filter(grey, (0, 0.6, 0.6))
    found, similarity = [], []
    for start in range(0, len(queries), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        others, flipped, crops = _search(grey, templates, queries[chunk], neighbours[chunk])
        ones = np.repeat(queries[chunk], others.shape[1])
        scores = _register(smooth[ones], smooth[others.ravel()], flipped.ravel(), crops.ravel())
        found.append(others)
        similarity.append(scores.reshape(others.shape))
    return np.concatenate(found), np.concatenate(similarity)


def _search(
    grey: Floats, templates: Floats, queries: Indices, neighbours: Indices
) -> tuple[Indices, Indices, Indices]:
    """Return the neighbours that best match a crop of each query, their flips, and those crops."""
    rivals = templates[neighbours].reshape(len(queries), 2 * neighbours.shape[1], -1)
    scores = rivals @ _gradients(_windows(grey[queries], _CROPS)).swapaxes(1, 2)
    scores[np.repeat(neighbours == queries[:, None], 2, axis=1)] = -np.inf
    best = np.argsort(-scores.max(2), axis=1)[:, : min(_CANDIDATES, 2 * neighbours.shape[1] - 2)]
    rows = np.arange(len(queries))[:, None]
    return neighbours[rows, best // 2], best % 2, scores[rows, best].argmax(2)


def _register(images: Floats, others: Floats, flipped: Indices, crops: Indices) -> Floats:
    """Warp each image from its crop onto the other's centre, and return how well they match."""
    count = len(images)
    warp = np.zeros((count, 2, 3), np.float32)
    warp[:, 0, 0], warp[:, 1, 1] = _CENTRE, np.where(flipped, -_CENTRE, _CENTRE)
    template = _sample(others, warp)
    target = _standardise(template)
    slopes = np.gradient(target.reshape(template.shape), 1 / _FINE, axis=(1, 2))
    jacobian = np.concatenate([slope.reshape(count, 1, -1) * _grid() for slope in slopes], axis=1)
    jacobian -= jacobian.mean(2, keepdims=True)  # brightness is no misalignment,
    jacobian -= jacobian @ target[..., None] * target[:, None]  # nor is contrast
    hessian = jacobian @ jacobian.swapaxes(1, 2) + 1e-3 * np.eye(6, dtype=np.float32)
    step = np.linalg.inv(hessian) @ jacobian
    start = np.array(_CROPS)[crops]
    warp[:, 0, 0], warp[:, 1, 1], warp[:, :, 2] = start[:, 0], start[:, 0], start[:, 1:]
    for _ in range(_STEPS):
        change = step @ _standardise(_sample(images, warp))[..., None]
        warp -= warp[:, :, :2] @ change.reshape(count, 2, 3)
    return (_gradients(_sample(images, warp)) * _gradients(template)).sum(1)


@cache
def _grid() -> Floats:
    """Return the (y, x, 1) of the points at which images are registered: (3, points)."""
    points = (np.indices((_FINE, _FINE)).reshape(2, -1) + 0.5) / _FINE - 0.5
    return np.vstack([points, np.ones(_FINE**2)]).astype(np.float32)


def _sample(images: Floats, warp: Floats) -> Floats:
    """Interpolate each image at its affine (2, 3) warp of the grid."""
    places = ((warp @ _grid() + 0.5) * _SIDE - 0.5).clip(0, _SIDE - 1.001)
    corners = np.floor(places)
    down, right = (places - corners).swapaxes(0, 1)
    at = (corners[:, 0] * _SIDE + corners[:, 1]).astype(int)
    at += np.arange(len(images))[:, None] * _SIDE**2
    flat = images.ravel()
    upper, lower = (flat[row] * (1 - right) + flat[row + 1] * right for row in (at, at + _SIDE))
    return (upper * (1 - down) + lower * down).reshape(-1, _FINE, _FINE)


@cache
def _resampler(length: int, samples: int, side: float = 1, centre: float = 0) -> Floats:
    """Return the (samples, length) weights that resample a window along one axis."""
    places = (0.5 + centre + side * ((np.arange(samples) + 0.5) / samples - 0.5)) * length
    distance = np.abs(np.arange(length) + 0.5 - places[:, None]) / max(1, side * length / samples)
    weights = (1 - distance).clip(1e-9)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _shrink(pixels: Pixels) -> Floats:
    rows, columns = (_resampler(length, _SIDE) for length in pixels.shape[1:3])
    chunks = (pixels[at : at + _CHUNK] for at in range(0, len(pixels), _CHUNK))
    return np.concatenate([rows @ chunk.sum(3, np.float32) @ columns.T for chunk in chunks])


def _windows(grey: Floats, crops: list) -> Floats:
    """Return the coarse crops of each image: (N, crops, side, side)."""
    rows = np.stack([_resampler(_SIDE, _COARSE, side, down) for side, down, _ in crops])
    columns = np.stack([_resampler(_SIDE, _COARSE, side, right).T for side, _, right in crops])
    return rows @ grey[:, None] @ columns


def _tones(grey: Floats) -> Floats:
    """Describe each image by numbers that flips, crops and brightness change little."""
    rows = _resampler(_SIDE, 4)
    layout = rows @ grey @ rows.T
    left, right = layout[..., :2], layout[..., :1:-1]
    quantiles = np.sort(grey.reshape(len(grey), -1), axis=1)[:, 32::64]
    parts = [(left + right) / 2, np.abs(left - right) / 2, quantiles]
    tones = np.concatenate([part.reshape(len(grey), -1) for part in parts], axis=1)
    return tones / quantiles.mean(1, keepdims=True).clip(1)


def _standardise(images: Floats) -> Floats:
    return _unit((images - images.mean((1, 2), keepdims=True)).reshape(len(images), -1))


def _gradients(images: Floats) -> Floats:
    slopes = [np.diff(images, axis=axis).reshape(*images.shape[:-2], -1) for axis in (-1, -2)]
    return _unit(np.concatenate(slopes, axis=-1))


def _unit(vectors: Floats) -> Floats:
    """Scale to length 1. What rounding leaves of a blank image stays near 0."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None].clip(1)
