"""Find the images of one class that are altered copies of each other."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from .labels import Indices
from .pixels import Pixels

Vectors = NDArray[np.float32]

THRESHOLDS = (0.98, 0.99, 0.995, 0.999, 0.99999)
"""Correlations above which two images count as copies, tried in turn."""

_LARGEST_FAMILY = 0.75  # of its class; past this, too little of the class is left to hold out
_SIDE = 32  # images are compared at about this size
_BLOCK = 2048  # at most this many images are compared pair by pair
_TREES = 4  # a larger class is cut into blocks in this many ways, to rejoin what one cut parts


def families(pixels: Pixels) -> Indices:
    """Number the images (N, H, W, C) of one class so that near-duplicates share a number.

    Where nearly the whole class looks alike, as before a fixed backdrop, the likeness asked
    of copies rises until the class comes apart. A class of one repeated image never does,
    and each repeat then stands alone.
    """
    vectors = _unit_vectors(pixels)
    for threshold in THRESHOLDS:
        family = merge([_link(vectors, threshold, tree) for tree in range(_trees(len(vectors)))])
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
    links = coo_array((np.ones(len(items), bool), (items, np.concatenate(firsts))), (count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _trees(count: int) -> int:
    return 1 if count <= _BLOCK else _TREES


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


def _link(vectors: Vectors, threshold: float, seed: int) -> Indices:
    """Join the images whose correlation exceeds ``threshold`` within each block of one cut."""
    family = np.empty(len(vectors), np.int64)
    taken = 0
    for block in _blocks(vectors, np.arange(len(vectors)), np.random.default_rng(seed)):
        members = vectors[block]
        alike = csr_array(members @ members.T > threshold)
        found, numbers = connected_components(alike, directed=False)
        family[block] = taken + numbers
        taken += found
    return family


def _blocks(vectors: Vectors, members: Indices, rng: np.random.Generator) -> Iterator[Indices]:
    """Halve along the line between two random images, which seldom parts near neighbours."""
    if len(members) <= _BLOCK:
        yield members
        return
    one, other = vectors[rng.choice(members, 2, replace=False)]
    order = np.argsort(vectors[members] @ (one - other), kind="stable")
    for half in np.array_split(members[order], 2):
        yield from _blocks(vectors, half, rng)
