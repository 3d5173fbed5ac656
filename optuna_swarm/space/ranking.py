"""Put trials in order: feasible first, then least violation, then lowest loss."""

import numpy as np

from .cube import Array

BLOCK = 256  # Rows checked for dominance at a time.


def rank(losses: Array, violation: Array, eligible: Array, rng: np.random.Generator) -> Array:
    """Return each trial's place from 0, or infinity if it is not ``eligible``.

    Equal trials share the whole part of their place, and a fraction puts the earliest first.
    ``losses`` is (trials, objectives). With several objectives, first place goes to a point drawn
    from the Pareto front, and the others follow by how far they fall short of it.
    """
    places = np.full(len(losses), np.inf)
    rows = np.flatnonzero(eligible)
    if len(rows):
        losses, violation = losses[rows], violation[rows]
        key = losses[:, 0] if losses.shape[1] == 1 else _shortfall(losses, violation, rng)
        order = np.lexsort((key, violation))
        worse = (np.diff(key[order]) != 0) | (np.diff(violation[order]) != 0)
        places[rows[order]] = np.append(0, worse.cumsum()) + np.arange(len(rows)) / len(rows)
    return places


def pareto_front(losses: Array) -> Array:
    """Return the rows that no other row dominates, one for each distinct point."""
    left = np.lexsort(losses.T[::-1])
    if losses.shape[1] == 2:
        second = losses[left, 1]
        return left[second < np.minimum.accumulate(np.append(np.inf, second))[:-1]]
    front = left[:0]
    for start in range(0, len(left), BLOCK):
        # In this order, only an earlier row can dominate or equal a later one.
        block = left[start : start + BLOCK]
        rivals = np.append(front, block)
        beaten = np.tri(len(block), len(rivals), len(front) - 1, bool)
        for objective in losses.T[1:]:
            beaten &= objective[rivals] <= objective[block, None]
        front = np.append(front, block[~beaten.any(axis=1)])
    return front


def crowding(front: Array) -> Array:
    """Return the room around each point (Deb et al., 2002). An end gets twice the widest gap."""
    order = front.argsort(axis=0, kind="stable")
    ordered = np.take_along_axis(front, order, axis=0) / span(front)
    gaps = np.zeros_like(front)
    gaps[1:-1] = ordered[2:] - ordered[:-2]
    gaps[[0, -1]] = 2 * gaps.max() or 1.0
    return np.bincount(order.ravel(), gaps.ravel())


def _shortfall(losses: Array, violation: Array, rng: np.random.Generator) -> Array:
    """Draw a target from the front, favouring sparse parts, and measure each trial against it."""
    archive = losses[violation == violation.min()]
    front = archive[pareto_front(archive)]
    room = crowding(front)
    gaps = in_units(losses - rng.choice(front, p=room / room.sum()), span(front))
    return gaps.max(axis=1) + 1e-9 * gaps.clip(0).sum(axis=1)


def in_units(gaps: Array, units: Array | float) -> Array:
    """Return ``gaps / units``, limited so that a penalty such as 1e308 cannot overflow."""
    with np.errstate(over="ignore"):
        return (gaps / units).clip(-1e9, 1e9)


def span(points: Array) -> Array:
    """Return each objective's range, or 1 where it has none."""
    ranges = np.ptp(points, axis=0)
    return np.where(ranges > 0, ranges, 1.0)
