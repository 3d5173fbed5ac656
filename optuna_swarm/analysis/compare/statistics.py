"""Scores and tests for repeated runs, as plain functions on arrays.

*Curves* hold the best value so far, shaped (seeds, trials). Lower is better: negate a score
that is maximised. A run with no result yet holds infinity. In place of trials the columns may be
equal steps of time, which makes a speed-up one of time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Score:
    """One sampler against a baseline.

    Attributes:
        trials: Trials its median run needs to reach the baseline's final median, or None.
        speedup: The baseline's trials, or under a timeout seconds, over its own; see `speedup`.
        interval: The speed-up's 90% bootstrap interval over seeds.
        wins: The chance that one of its runs ends better than one of the baseline's.
        p: Two-sided Mann-Whitney p-value of the final results, with Holm's correction.
        verdict: "better", "worse", "no clear difference" or "too few seeds".
        seconds: Under a timeout, the seconds that those ``trials`` take.
    """

    trials: int | None
    speedup: float
    interval: tuple[float, float]
    wins: float
    p: float
    verdict: str
    seconds: float | None = None


def trials_to_reach(curves: np.ndarray, level: float) -> int | None:
    """Return how many trials the median curve needs to reach ``level``; None if it never does."""
    median = np.median(curves, axis=0)
    reached = (median <= level) & (median < np.inf)
    return int(reached.argmax()) + 1 if reached.any() else None


def speedup(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return their trials over ours, to reach the worse of the two final medians.

    If we end worse we are charged the whole budget, so stalling early cannot score above 1.
    """
    our_end, their_end = np.median(ours[:, -1]), np.median(theirs[:, -1])
    our_trials = trials_to_reach(ours, their_end) or ours.shape[1]
    their_trials = trials_to_reach(theirs, max(our_end, their_end)) or theirs.shape[1]
    return their_trials / our_trials


def mean_speedup(tasks: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float, float]:
    """Return the speed-up, and the two ends of its 90% bootstrap interval over seeds.

    ``tasks`` holds one ``(ours, theirs)`` pair a task; several are joined by geometric mean.
    """
    rng = np.random.default_rng(0)
    resampled = [
        [speedup(rng.choice(ours, len(ours)), rng.choice(theirs, len(theirs))) for _ in range(400)]
        for ours, theirs in tasks
    ]
    low, high = np.percentile(stats.gmean(resampled, axis=0), [5, 95])
    return float(stats.gmean([speedup(*task) for task in tasks])), float(low), float(high)


def win_rate(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return the chance that one of our runs ends better than one of theirs; a tie counts half."""
    our_ends, their_ends = ours[:, -1, None], theirs[:, -1]
    return float(np.mean(our_ends < their_ends) + np.mean(our_ends == their_ends) / 2)


def mann_whitney(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return the two-sided Mann-Whitney p-value of the curves' final values."""
    p = stats.mannwhitneyu(ours[:, -1], theirs[:, -1]).pvalue
    # With ties SciPy uses a normal approximation, which can undercut what so few runs allow.
    return max(float(np.nan_to_num(p, nan=1.0)), smallest_p(len(ours), len(theirs)))


def smallest_p(our_seeds: int, their_seeds: int) -> float:
    """Return the Mann-Whitney p-value when each of our runs beats each of theirs."""
    return min(1.0, 2 / comb(our_seeds + their_seeds, our_seeds))


def can_be_significant(our_seeds: int, their_seeds: int, tests: int) -> bool:
    """Tell whether winning every run would be significant, as one of several ``tests``."""
    return tests * smallest_p(our_seeds, their_seeds) < SIGNIFICANCE


def holm(p_values: ArrayLike) -> np.ndarray:
    """Return p-values corrected for testing several things at once (Holm, 1979), in order."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    corrected = np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1.0)


class Wilcoxon(NamedTuple):
    """Rank sums of the pairs where the first sample is higher and lower, and a two-sided p."""

    r_plus: float
    r_minus: float
    p: float


def wilcoxon(first: ArrayLike, second: ArrayLike, *, decimals: int = 10) -> Wilcoxon:
    """Run the PSO-CNN paper's signed-rank test on paired results.

    It drops equal pairs and uses the tie-corrected normal approximation, which wants some 20
    pairs. Differences are rounded to ``decimals``, or floating point would break their ties.
    """
    differences = np.round(np.asarray(first) - np.asarray(second), decimals)
    differences = differences[differences != 0]
    if not differences.size:
        return Wilcoxon(0.0, 0.0, 1.0)
    ranks = stats.rankdata(np.abs(differences))
    p = stats.wilcoxon(differences, correction=False, method="asymptotic").pvalue
    return Wilcoxon(
        float(ranks[differences > 0].sum()), float(ranks[differences < 0].sum()), float(p)
    )


class TTest(NamedTuple):
    """The t statistic, positive when the first mean is higher, and a two-sided p."""

    t: float
    p: float


def t_test(first: ArrayLike, second: ArrayLike, *, pooled: bool = False) -> TTest:
    """Run the GWO-MGNN paper's test on two independent samples: Welch's, or Student's if pooled."""
    result = stats.ttest_ind(first, second, equal_var=pooled)
    return TTest(float(result.statistic), float(result.pvalue))
