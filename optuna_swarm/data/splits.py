"""Stratified splits that keep groups and near-duplicates on one side.

A *unit* is a set of images that no split may part. Units are dealt to the parts in random
order, each to the part that is furthest behind in the unit's classes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from .duplicates import families, merge
from .errors import DataError
from .images import Images
from .labels import Indices, Mask


def split(
    images: Images, share: float, *, seed: int = 0, siblings: bool = True
) -> tuple[Images, Images]:
    """Return (rest, held_out), with about ``share`` of each class held out.

    Groups and near-duplicates stay on one side, so a score on ``held_out`` speaks of new
    images. Every class appears in ``rest``, and in ``held_out`` unless groups forbid it.
    Flipped or cropped copies stay together too, unless ``siblings`` is False.
    """
    held = holdout_mask(images, share, seed=seed, siblings=siblings)
    return images.take(~held), images.take(held)


def holdout_mask(images: Images, share: float, *, seed: int = 0, siblings: bool = True) -> Mask:
    """Mark the images that `split` holds out."""
    return _hold_out(images, _units(images, siblings), share, seed)


def random_split(images: Images, share: float, *, seed: int = 0) -> tuple[Images, Images]:
    """Return (rest, held_out) as the papers do: stratified, and blind to groups and copies."""
    check_classes(images)
    held = _hold_out(images, np.arange(len(images)), share, seed)
    return images.take(~held), images.take(held)


def folds(
    images: Images, k: int, *, seed: int = 0, siblings: bool = True
) -> list[tuple[Images, Images]]:
    """Return ``k`` (rest, held_out) pairs that hold each image out once, as ``split`` would.

    A class of fewer than ``k`` images is missing from some held-out parts, never from a rest.
    """
    units = _units(images, siblings)
    if not 2 <= k <= units.max() + 1:
        raise DataError(
            f"Cannot make {k} folds of {units.max() + 1} separate images or groups. "
            f"Ask for 2 to {units.max() + 1}."
        )
    table = _contingency_table(images, units)
    part = _rebalance(table, _apportion(table, [1 / k] * k, seed), k)[units]
    if (label := _unsplittable(images, part)) is not None:
        raise DataError(
            f"The groups leave no way to put class {images.classes[label]!r} in two of {k} folds. "
            "Ask for more folds, or give the class images from more groups."
        )
    return [(images.take(part != fold), images.take(part == fold)) for fold in range(k)]


def check_classes(images: Images) -> None:
    """Raise ``DataError`` unless there are two classes or more, each of two images or more."""
    counts = np.bincount(images.labels, minlength=1)
    if np.count_nonzero(counts) < 2:
        found = f"only the class {images.classes[counts.argmax()]!r}" if len(images) else "none"
        raise DataError(f"A classifier needs images of two classes or more; found {found}.")
    if (alone := counts[images.labels] == 1).any():
        at = alone.argmax()
        raise DataError(
            f"Class {images.classes[images.labels[at]]!r} has one image ({images.names[at]}) "
            "to both train and validate on. Add images or remove the class."
        )


def _hold_out(images: Images, units: Indices, share: float, seed: int) -> Mask:
    if not 0 < share < 1:
        raise DataError(f"share={share} is no fraction. Pass a number between 0 and 1.")
    table = _contingency_table(images, units)
    return _rebalance(table, _apportion(table, [1 - share, share], seed), 2, needy=0)[units] == 1


def _units(images: Images, siblings: bool) -> Indices:
    """Number the images so that those of a group or a family of copies share a number."""
    check_classes(images)
    family = families(images, siblings)
    if images.groups is None:
        return family
    group = np.unique(images.groups, return_inverse=True)[1]
    if (label := _unsplittable(images, group)) is not None:
        raise DataError(
            f"Every training image of class {images.classes[label]!r} is in the group "
            f"{str(images.groups[images.labels == label][0])!r}, so the class cannot be split. "
            "Each class needs a group each for training, validation and testing."
        )
    # Chance likenesses, such as two writers' plain strokes, can chain most groups into one.
    both = merge([group, family])
    chained = np.bincount(both).max() > len(images) / 2 or _unsplittable(images, both) is not None
    return group if chained else both


def _unsplittable(images: Images, units: Indices) -> int | None:
    """Return a class that lies wholly in one unit, if there is one."""
    whole = np.flatnonzero(np.bincount(_contingency_table(images, units).indices) == 1)
    return int(whole[0]) if len(whole) else None


def _contingency_table(images: Images, units: Indices) -> csr_array:
    """Count the images of each class in each unit: (units, classes)."""
    return csr_array((np.ones(len(images), np.int64), (units, images.labels)))


def _apportion(table: csr_array, shares: Sequence[float], seed: int) -> Indices:
    """Return each unit's part, by Sainte-Lague's rule of seats within every class."""
    totals = table.sum(0)
    order = np.random.default_rng(seed).permutation(table.shape[0])
    # Units that could overfill a part go first, while small ones remain to even things out.
    bulk = table.multiply(1 / totals.clip(1)).max(1).toarray().ravel()
    order = order[np.argsort(-bulk[order] * (bulk[order] > min(shares) / 2), kind="stable")]

    starts, weights = (
        table.indptr.tolist(),
        (table.data / totals[table.indices]).tolist(),
    )
    entries = list(zip(table.indices.tolist(), table.data.tolist(), weights, strict=True))
    counts, sizes = [[0] * len(totals) for _ in shares], [0] * len(shares)
    part = np.empty(len(order), np.int64)
    for unit in order.tolist():
        held = entries[starts[unit] : starts[unit + 1]]
        *_, chosen = min(
            (sum(w * (2 * count[c] + n) for c, n, w in held) / share, size / share, at)
            for at, (count, size, share) in enumerate(zip(counts, sizes, shares, strict=True))
        )
        part[unit] = chosen
        for label, n, _ in held:
            counts[chosen][label] += n
            sizes[chosen] += n
    return part


def _rebalance(table: csr_array, part: Indices, n_parts: int, needy: int | None = None) -> Indices:
    """Move a unit of each class that fell wholly in one part, unless that strands another class.

    The ``needy`` part gets every class even so.
    """
    counts = (np.eye(n_parts, dtype=np.int64)[part].T @ table).T  # (classes, parts)
    sizes, by_class = table.sum(1), table.tocsc()
    for label in np.flatnonzero(np.count_nonzero(counts, axis=1) == 1):
        holders = by_class.indices[by_class.indptr[label] : by_class.indptr[label + 1]]
        for unit in holders[np.argsort(sizes[holders], kind="stable")]:
            if np.count_nonzero(counts[label]) > 1:
                break
            moved, row = counts.copy(), table[[unit]].toarray()[0]
            target = (part[unit] + 1) % n_parts
            moved[:, part[unit]] -= row
            moved[:, target] += row
            strands = (np.count_nonzero(moved, axis=1) == 1) & (
                np.count_nonzero(counts, axis=1) > 1
            )
            if target == needy or not strands.any():
                counts, part[unit] = moved, target
    return part
