"""Learning curves: where a trial that was cut short would have ended, and how sure that is."""

import numpy as np

from ..space import Array, Observations
from ..space.curves import filled, last_reached

DOUBT = 0.6  # Where a step explains half of how trials end.
PRIOR_PEERS = 6  # How many trials the guess in `explained_share` counts for.


def final_losses(observations: Observations) -> tuple[Array, Array]:
    """Return the losses, with an estimate for each pruned trial, and the doubt about each row.

    Doubt is extra noise, as a share of the losses' variance. It is large where a step says little
    about the end, so that a search learns to end well and not to start fast.
    """
    losses, complete = observations.losses, observations.complete
    rows, doubt = np.flatnonzero(observations.pruned), np.zeros(len(losses))
    if not (len(rows) and complete.any()):
        return losses, doubt
    losses, steps, peers = losses.copy(), observations.steps, filled(observations.curves[complete])
    finals, last = losses[complete, 0], last_reached(observations.curves[rows])
    for column in np.unique(last):
        cut, seen = rows[last == column], ~np.isnan(peers[:, column])
        if seen.any():
            reported = observations.curves[cut, column]
            losses[cut, 0] = estimate_final(reported, peers[seen, column], finals[seen])
            progress = (steps[column] + 1) / (steps[-1] + 1)
            explained = explained_share(peers[seen, column], finals[seen], progress)
            doubt[cut] = DOUBT * (1 - explained) / explained + 1e-6
    return losses, doubt


def estimate_final(reported: Array, peers_reported: Array, peers_final: Array) -> Array:
    """Estimate where pruned trials would have ended, from finished ones seen at the same step.

    A report maps to the final loss of equal rank. Past the worst peer, the gap carries over.
    No estimate beats the best peer.
    """
    early, final = np.sort(peers_reported), np.sort(peers_final)
    return np.interp(reported, early, final) + np.maximum(reported - early[-1], 0)


def explained_share(reported: Array, final: Array, progress: float) -> float:
    """Return the squared rank correlation of reports and final losses.

    While there are few of them, it leans on a guess from how much of the training is done.
    """
    count = len(final)
    gaps = reported.argsort().argsort() - final.argsort().argsort()
    correlation = 1 - 6 * (gaps @ gaps) / max(count**3 - count, 1)
    weight = max(count - 2, 0)
    guess = PRIOR_PEERS * progress**0.5
    return (weight * max(correlation, 0) ** 2 + guess) / (weight + PRIOR_PEERS)
