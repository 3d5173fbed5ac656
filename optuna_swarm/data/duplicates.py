"""Find the images that are copies of each other: near-duplicates, and siblings."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from . import siblings
from .images import Images
from .labels import Indices, Mask
from .pixels import Pixels

type Vectors = NDArray[np.float32]

THRESHOLDS = (0.98, 0.99, 0.995, 0.999, 0.99999)
"""Correlations above which two images count as copies, tried in turn."""

_LARGEST_FAMILY = 0.75  # of its class; past this, too little of the class is left to hold out
# A class is searched for siblings only if a sample of its images has one.
_PROBES, _FEWEST_PROBES = 1000, 16  # in all, and of each class
_SMALLEST_SIBLING = 12  # pixels a side, below which unrelated images can be warped to match
_SIDE = 32  # images are compared at about this size
_BLOCK = 256  # at most this many images are compared pair by pair
_LINES = 64  # directions to cut along
_CUTS = 6  # a larger class is cut into blocks in this many ways, to rejoin what one cut parts


def families(images: Images, with_siblings: bool) -> Indices:
    """Number the images so that copies within a class share a number."""
    order = np.argsort(images.labels, kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(images.labels[order])) + 1)
    found = [_near_duplicates(images.pixels[members]) for members in classes]
    if with_siblings:
        if min(images.shape[:2]) >= _SMALLEST_SIBLING:
            found = _join_siblings(images.pixels, classes, found)
        named = [siblings.by_name(images.names[members]) for members in classes]
        found = [_join(family, links) for family, links in zip(found, named, strict=True)]
    family, taken = np.empty(len(images), np.int64), 0
    for members, numbers in zip(classes, found, strict=True):
        family[members] = taken + numbers
        taken += int(numbers.max()) + 1
    return family


def _join_siblings(pixels: Pixels, classes: list[Indices], found: list[Indices]) -> list[Indices]:
    """Join the families of each class whose first images are siblings."""
    firsts = [
        members[np.unique(family, return_index=True)[1]]
        for members, family in zip(classes, found, strict=True)
    ]
    tried = max(_PROBES // len(classes), _FEWEST_PROBES)
    probes = [siblings.closest(pixels[first], _sample(len(first), tried)) for first in firsts]
    nearest = np.concatenate([similarity.max(1) for _, similarity in probes])
    augmented = np.median(nearest) > siblings.AUGMENTED
    bars = (siblings.LOOSE, siblings.STRICT) if augmented else (siblings.STRICT,)
    joined = []
    for first, family, (others, similarity) in zip(firsts, found, probes, strict=True):
        if similarity.max() > bars[0]:
            if len(first) > tried:
                others, similarity = siblings.closest(pixels[first], np.arange(len(first)))
            family = _join(family, *(_linked(others, similarity > bar)[family] for bar in bars))
        joined.append(family)
    return joined


def _sample(count: int, most: int) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _linked(others: Indices, chosen: Mask) -> Indices:
    """Number N items so that each shares a number with the ``chosen`` of its (N, k) others."""
    return _components(chosen.nonzero()[0], others[chosen], len(others))


def _join(family: Indices, *partitions: Indices) -> Indices:
    """Merge the first of the partitions that leaves enough of the class to hold out, if any."""
    for partition in partitions:
        merged = merge([family, partition])
        if np.bincount(merged).max() <= _LARGEST_FAMILY * len(family):
            return merged
    return family


def _near_duplicates(pixels: Pixels) -> Indices:
    """Number the images (N, H, W, C) of one class so that near-duplicates share a number.

    Where nearly the whole class looks alike, as before a fixed backdrop, the likeness asked
    of copies rises until the class comes apart. A class of one repeated image never does,
    and each repeat then stands alone.
    """
    vectors = _unit_vectors(pixels)
    cuts = _cuts(vectors)
    for threshold in THRESHOLDS:
        family = merge([_link(vectors, blocks, threshold) for blocks in cuts])
        if np.bincount(family).max() <= _LARGEST_FAMILY * len(family):
            return family
    return family if family.any() else np.arange(len(family))


def merge(partitions: list[Indices]) -> Indices:
    """Number N items so that two share a number if any of the (N,) partitions joins them."""
    count = len(partitions[0])
    firsts = []
    for partition in partitions:
        _, first, inverse = np.unique(partition, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    items = np.tile(np.arange(count), len(partitions))
    return _components(items, np.concatenate(firsts), count)


def _components(ones: Indices, others: Indices, count: int) -> Indices:
    links = coo_array((np.ones(len(ones), bool), (ones, others)), (count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _unit_vectors(pixels: Pixels) -> Vectors:
    """Return small grey images, centred and scaled so that dot products are correlations."""
    count, height, width, _ = pixels.shape
    down, across = max(1, height // _SIDE), max(1, width // _SIDE)
    rows, columns = height // down, width // across
    tiles = pixels[:, : rows * down, : columns * across]
    tiles = tiles.reshape(count, rows, down, columns, across, -1)
    vectors = tiles.sum((2, 4, 5), dtype=np.float32).reshape(count, -1)
    vectors -= vectors.mean(1, keepdims=True)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None].clip(1e-6)
    return vectors


def _cuts(vectors: Vectors) -> list[list[Indices]]:
    """Cut the images into blocks of at most ``_BLOCK``, in ``_CUTS`` ways.

    Each halving is along the line between two random images, which seldom parts near neighbours.
    """
    everything = np.arange(len(vectors))
    if len(vectors) <= _BLOCK:
        return [[everything]]
    rng = np.random.default_rng(0)
    ends = vectors[rng.integers(len(vectors), size=(2, _LINES))]
    places = vectors @ (ends[0] - ends[1]).T

    def halve(members: Indices) -> list[Indices]:
        if len(members) <= _BLOCK:
            return [members]
        order = members[np.argsort(places[members, rng.integers(_LINES)], kind="stable")]
        return [block for half in np.array_split(order, 2) for block in halve(half)]

    return [halve(everything) for _ in range(_CUTS)]


def _link(vectors: Vectors, blocks: list[Indices], threshold: float) -> Indices:
    """Join the images of each block whose correlation exceeds ``threshold``."""
    family = np.empty(len(vectors), np.int64)
    taken = 0
    for block in blocks:
        members = vectors[block]
        alike = csr_array(members @ members.T > threshold)
        found, numbers = connected_components(alike, directed=False)
        family[block] = taken + numbers
        taken += found
    return family
