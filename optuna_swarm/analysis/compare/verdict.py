"""A comparison's finding in words: which sampler ended best, which was fastest, and how clearly."""

from itertools import count

import numpy as np

from ..text import listing, percent, readable
from . import statistics
from .statistics import SIGNIFICANCE, Score

OPENING_TRIALS = 5  # Too few for any sampler to have learned from.


def in_words(
    losses: dict[str, np.ndarray], scores: dict[str, Score], baseline: str, budget: str
) -> str:
    """Return the verdict on each sampler's curves, which come best first, lower being better."""
    if not scores:
        return f"Only {baseline} ran, so there is nothing to compare it with."
    medians = {label: np.median(curves[:, -1]) for label, curves in losses.items()}
    best = [label for label, median in medians.items() if median == min(medians.values())]
    if medians[best[0]] == np.inf:
        return (
            f"Most runs have no result after {budget}: their trials failed, were pruned, broke a "
            "constraint or ended too late."
        )
    sentences = [f"{listing(best)} ended {'best' if len(best) == 1 else 'level'} after {budget}."]
    has_goal = medians[baseline] < np.inf
    openings = _openings(scores, baseline) if has_goal else []
    if all(score.verdict == "too few seeds" for score in scores.values()):
        return " ".join([*sentences, _too_few(losses), *openings])
    sentences.append(_against_baseline(next(k for k in losses if k != baseline), scores, baseline))
    if len(best) == 1 and baseline not in list(losses)[:2]:
        sentences.append(_against_runner_up(losses))
    speed = _fastest(scores, baseline) if has_goal else f"Most of {baseline}'s runs have no result."
    return " ".join([*sentences, speed, *openings])


def p_value(p: float) -> str:
    """Return two digits of ``p``, or more where two would move it onto the 0.05 threshold."""
    return f"{p:.2g}" if float(f"{p:.2g}") != SIGNIFICANCE else f"{p:.4g}"


def _too_few(losses: dict[str, np.ndarray]) -> str:
    needed = next(n for n in count(2) if statistics.can_be_significant(n, n, len(losses) - 1))
    return (
        f"Too few seeds to tell if that is chance: with {min(map(len, losses.values()))}, not even "
        f"winning every run would be significant. Use at least {needed}, and better 10."
    )


def _against_baseline(label: str, scores: dict[str, Score], baseline: str) -> str:
    score = scores[label]
    evidence = f"wins {percent(score.wins, 0)} of pairings (p = {p_value(score.p)})"
    if score.verdict in ("better", "worse"):
        return f"{label} is clearly {score.verdict} than {baseline}: it {evidence}."
    return f"There is no clear difference between {label} and {baseline}: {label} {evidence}."


def _against_runner_up(losses: dict[str, np.ndarray]) -> str:
    (_, best), *others = losses.items()
    p = statistics.holm([statistics.mann_whitney(best, curves) for _, curves in others])[0]
    label, curves = others[0]
    is_clear = p < SIGNIFICANCE and statistics.win_rate(best, curves) > 0.5
    return f"Its lead over {label} is {'' if is_clear else 'not '}clear (p = {p_value(p)})."


def _fastest(scores: dict[str, Score], baseline: str) -> str:
    top = max(score.speedup for score in scores.values())
    if top <= 1:
        return f"No sampler reached {baseline}'s result sooner than {baseline} did."
    fastest = [label for label, score in scores.items() if score.speedup == top]
    score = scores[fastest[0]]
    amount, unit = (score.seconds, "second") if score.seconds else (score.trials, "trial")
    is_clear = all(scores[label].interval[0] > 1 for label in fastest)
    return (
        f"{listing(fastest)} {'was' if len(fastest) == 1 else 'were'} fastest, reaching "
        f"{baseline}'s result in {readable(amount, 3)} {unit}{'s' * (amount != 1)}: a speed-up of "
        f"{top:.2f}x, which {'is clear' if is_clear else 'may be chance'}."
    )


def _openings(scores: dict[str, Score], baseline: str) -> list[str]:
    early = [
        label
        for label, score in scores.items()
        if score.speedup > 1 and score.trials and score.trials <= OPENING_TRIALS
    ]
    if not early:
        return []
    trials = max(scores[label].trials or 0 for label in early)
    return [
        f"The gain of {listing(early)} comes from the opening trials, not from learning: "
        f"the first {trials if trials > 1 else 'one'} already matched "
        f"{baseline}'s result. That happens when the optimum lies where a sampler starts, such as "
        "the centre of the ranges, and may not carry over to other objectives."
    ]
