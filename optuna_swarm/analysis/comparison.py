"""The result of a comparison: curves, and what they say in a table and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import count
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import statistics
from .runs import Outcome
from .statistics import SIGNIFICANCE

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_HEADER = ["Sampler", "Median (quartiles)", "Trials", "Speed-up (90%)", "Wins", "p", "Final result"]


@dataclass(frozen=True)
class Score:
    """One sampler against a baseline.

    Attributes:
        trials: Trials its median run needs to reach the baseline's final median, or None.
        speedup: The baseline's trials over its own; see `statistics.speedup`.
        interval: The speed-up's 90% bootstrap interval over seeds.
        wins: The chance that one of its runs ends better than one of the baseline's.
        p: Two-sided Mann-Whitney p-value of the final results, with Holm's correction.
        verdict: "better", "worse", "no clear difference" or "too few seeds".
    """

    trials: int | None
    speedup: float
    interval: tuple[float, float]
    wins: float
    p: float
    verdict: str


class Comparison:
    """Several samplers' runs at one budget. Print it for a table, or call `plot`.

    Args:
        curves: For each sampler, the best value so far, shaped (seeds, trials). NaN or an
            infinity stands for no result yet.
        direction: Whether lower ("minimize") or higher ("maximize") is better.
        baseline: The sampler that the others are scored against; by default the last.
        name: A title for plots and reports.
        best_params: For each sampler, the best parameters that any of its runs found.
        command: How to repeat the comparison, for reports.
    """

    def __init__(
        self,
        curves: Mapping[str, ArrayLike],
        *,
        direction: str = "minimize",
        baseline: str | None = None,
        name: str = "comparison",
        best_params: Mapping[str, dict[str, Any]] | None = None,
        command: str | None = None,
    ) -> None:
        if direction not in ("minimize", "maximize"):
            raise ValueError(f"direction={direction!r} must be 'minimize' or 'maximize'.")
        self.direction, self.name, self.command = direction, name, command
        self._sign = 1 if direction == "minimize" else -1
        arrays = _checked(curves)
        self.curves = {k: np.where(np.isnan(a), self._sign * np.inf, a) for k, a in arrays.items()}
        self.baseline = self._known(baseline or list(arrays)[-1])
        self.n_trials: int = arrays[self.baseline].shape[1]
        self.best_params = dict(best_params or {})

    @classmethod
    def from_outcomes(cls, outcomes: Mapping[str, Sequence[Outcome]], tag: dict[str, Any]) -> Self:
        """Gather each sampler's runs; ``tag`` is what `compare` records on their studies."""
        best = min if tag["direction"] == "minimize" else max
        return cls(
            {name: [run.curve for run in runs] for name, runs in outcomes.items()},
            direction=tag["direction"],
            baseline=tag["baseline"] if tag["baseline"] in outcomes else None,
            name=tag["name"],
            best_params={
                name: best(runs, key=lambda run: run.curve[-1]).params
                for name, runs in outcomes.items()
            },
            command=tag["command"],
        )

    def quartiles(self, sampler: str) -> np.ndarray:
        """Return the lower quartile, median and upper quartile over seeds, shaped (3, trials)."""
        curves = self.curves[self._known(sampler)]
        # Interpolating would turn a run with no result yet into NaN.
        low = np.quantile(curves, 0.25, axis=0, method="lower")
        high = np.quantile(curves, 0.75, axis=0, method="higher")
        return np.array([low, np.median(curves, axis=0), high])

    def scores(self, baseline: str | None = None) -> dict[str, Score]:
        """Score every other sampler against ``baseline``, by default the comparison's own."""
        costs = {name: self._sign * curves for name, curves in self.curves.items()}
        theirs = costs.pop(self._known(baseline or self.baseline))
        p_values = statistics.holm([statistics.mann_whitney(c, theirs) for c in costs.values()])
        return {
            name: _score(ours, theirs, float(p), tests=len(costs))
            for (name, ours), p in zip(costs.items(), p_values, strict=True)
        }

    def rows(self, baseline: str | None = None) -> list[list[str]]:
        """Return the table as text cells, the header first."""
        baseline = baseline or self.baseline
        scores = self.scores(baseline)
        rows = [_HEADER.copy()]
        for name in self.curves:
            low, median, high = (_number(value) for value in self.quartiles(name)[:, -1])
            cells = _cells(scores[name]) if name in scores else self._baseline_cells(name)
            rows.append([name, f"{median} ({low} to {high})", *cells])
        return rows

    def table(self, baseline: str | None = None) -> str:
        """Return the table as aligned Markdown."""
        rows = [[cell.replace("|", r"\|") for cell in row] for row in self.rows(baseline)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)

    def legend(self) -> str:
        """Return what the table's columns mean."""
        return (
            f"Best value after {self.n_trials} trials; {'lower' if self._sign > 0 else 'higher'} "
            f"is better. Trials: needed to reach {self.baseline}'s final median. "
            "Wins: chance that a run ends better than one of the baseline's. "
            "p: Mann-Whitney, with Holm's correction."
        )

    def verdict(self) -> str:
        """Return the finding in plain words: the best sampler against the baseline."""
        if len(self.curves) == 1:
            return f"Only {self.baseline} ran, so there is nothing to compare it with."
        name, score = max(self.scores().items(), key=lambda item: (item[1].wins, item[1].speedup))
        seeds = min(len(self.curves[name]), len(self.curves[self.baseline]))
        pair = f"{name} and {self.baseline}"
        if all(np.isinf(curves[:, -1]).all() for curves in self.curves.values()):
            return "No run has a result: every trial failed, was pruned or broke a constraint."
        if score.verdict == "too few seeds":
            needed = next(n for n in count(2) if _can_tell(n, n, len(self.curves) - 1))
            return (
                f"Too few seeds to tell: with {seeds}, not even winning every run would be "
                f"significant. Use at least {needed}, and better 10."
            )
        evidence = f"winning {score.wins:.0%} of pairings over {seeds} seeds (p = {score.p:.2g})"
        if score.verdict == "no clear difference":
            return (
                f"No clear difference between {pair} after {self.n_trials} trials, {name} "
                f"{evidence}: they are close, or the seeds are too few to tell."
            )
        if score.verdict == "worse":
            return f"{self.baseline} ends best: the nearest, {name}, is worse, {evidence}."
        reach = f", and reaches its result in {score.trials} of {self.n_trials} trials"
        return (
            f"{name} ends better than {self.baseline}, {evidence}{reach if score.trials else ''}."
        )

    def plot(self) -> "Figure":
        """Return each sampler's median curve, in a band that holds the middle half of its runs."""
        from .plots import plot_comparison

        return plot_comparison(self)

    def __repr__(self) -> str:
        return f"{self.table()}\n{self.legend()}\n\n{self.verdict()}"

    def _repr_html_(self) -> str:
        header, *rows = ([escape(cell) for cell in row] for row in self.rows())
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
        return (
            f"<p><b>{escape(self.verdict())}</b></p>"
            f"<table><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"
            f"<p><small>{escape(self.legend())}</small></p>"
        )

    def _baseline_cells(self, name: str) -> list[str]:
        costs = self._sign * self.curves[name]
        trials = statistics.trials_to_reach(costs, np.median(costs[:, -1]))
        return [str(trials), "", "", "", "baseline"]

    def _known(self, sampler: str) -> str:
        if sampler not in self.curves:
            raise ValueError(f"{sampler!r} is not among the samplers {list(self.curves)}.")
        return sampler


def _checked(curves: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    arrays = {name: np.asarray(runs, dtype=float) for name, runs in curves.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    tables = all(array.ndim == 2 and array.size for array in arrays.values())
    if not arrays or not tables or len({shape[1] for shape in shapes.values()}) > 1:
        raise ValueError(
            "A comparison needs samplers, each with curves shaped (seeds, trials) "
            f"over the same number of trials, but got {shapes}."
        )
    return arrays


def _can_tell(our_seeds: int, their_seeds: int, tests: int) -> bool:
    return tests * statistics.smallest_p(our_seeds, their_seeds) < SIGNIFICANCE


def _score(ours: np.ndarray, theirs: np.ndarray, p: float, tests: int) -> Score:
    wins = statistics.win_rate(ours, theirs)
    if p < SIGNIFICANCE:
        verdict = "better" if wins > 0.5 else "worse"
    elif _can_tell(len(ours), len(theirs), tests):
        verdict = "no clear difference"
    else:
        verdict = "too few seeds"
    speedup, low, high = statistics.mean_speedup([(ours, theirs)])
    trials = statistics.trials_to_reach(ours, np.median(theirs[:, -1]))
    return Score(trials, speedup, (low, high), wins, p, verdict)


def _cells(score: Score) -> list[str]:
    low, high = score.interval
    return [
        str(score.trials or "not reached"),
        f"{score.speedup:.2f}x ({low:.2f} to {high:.2f})",
        f"{score.wins:.0%}",
        f"{score.p:.2g}",
        score.verdict,
    ]


def _number(value: float) -> str:
    return f"{value:.4g}" if np.isfinite(value) else "none"
