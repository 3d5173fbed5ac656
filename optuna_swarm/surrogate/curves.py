"""Learning curves: where a trial that was cut short would have ended."""

from __future__ import annotations

import numpy as np

from ..space import Array, Observations


def final_losses(observations: Observations) -> Array:
    """Return the losses, with an estimate for each pruned trial."""
    losses, curves, complete = observations.losses, observations.curves, observations.complete
    rows = np.flatnonzero(observations.pruned)
    if len(rows) and complete.any():
        losses = losses.copy()
        last = curves.shape[1] - 1 - np.isnan(curves[rows, ::-1]).argmin(axis=1)
        for step in np.unique(last):
            cut, peers = rows[last == step], complete & ~np.isnan(curves[:, step])
            losses[cut, 0] = (
                estimate_final(curves[cut, step], curves[peers, step], losses[peers, 0])
                if peers.any()
                else losses[complete].max()
            )
    return losses


def estimate_final(reported: Array, peers_reported: Array, peers_final: Array) -> Array:
    """Estimate where pruned trials would have ended, from finished ones seen at the same step.

    A report maps to the final loss of equal rank. Past the worst peer, the gap carries over.
    No estimate beats the best peer.
    """
    early, final = np.sort(peers_reported), np.sort(peers_final)
    return np.interp(reported, early, final) + np.maximum(reported - early[-1], 0)
