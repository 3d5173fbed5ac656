"""Put learning curves on common checkpoints, whatever steps each trial reports."""

import math
from collections.abc import Mapping

import numpy as np

from .cube import Array

BITS = 5  # Steps up to 2⁵ are checkpoints. Later ones keep five bits, so they lie within 6%.


def checkpoint(step: int) -> int:
    """Return the first checkpoint at or after a step."""
    shift = max(int(step).bit_length() - BITS, 0)
    return -(-int(step) >> shift) << shift


def checkpoints(reports: Mapping[int, float]) -> dict[int, float]:
    """Return the last finite report that belongs to each checkpoint."""
    return {checkpoint(step): v for step, v in sorted(reports.items()) if math.isfinite(v)}


def last_reached(curves: Array) -> Array:
    """Return the column of each curve's last report, or -1 if it has none."""
    return (~np.isnan(curves) * np.arange(1, curves.shape[1] + 1)).max(axis=1, initial=0) - 1


def filled(curves: Array) -> Array:
    """Return curves in which each report stands until the next. The ends stay NaN."""
    columns = np.arange(curves.shape[1])
    latest = np.maximum.accumulate(~np.isnan(curves) * columns, axis=1)
    held = np.take_along_axis(curves, latest, axis=1)
    return np.where(columns <= last_reached(curves)[:, None], held, np.nan)
