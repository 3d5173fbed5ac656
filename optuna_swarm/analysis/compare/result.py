"""The result of a comparison: curves, and what they say in a table."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..text import digits_for, percent, readable
from . import statistics, verdict
from .budget import Run, time_steps
from .statistics import SIGNIFICANCE, Score

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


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
        timeout: Makes the columns of ``curves`` equal steps of time, up to these seconds.
        trials: For each sampler, how many trials had finished by each entry of its curves.
        seconds: For each sampler, what each of its runs took.
        notes: What a reader of the results should know.

    Attributes:
        grid: The trials, or under a timeout the seconds, that each column of ``curves`` stands for.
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
        timeout: float | None = None,
        trials: Mapping[str, ArrayLike] | None = None,
        seconds: Mapping[str, ArrayLike] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        if direction not in ("minimize", "maximize"):
            raise ValueError(f"direction={direction!r} must be 'minimize' or 'maximize'.")
        self.direction, self.name, self.command, self.timeout = direction, name, command, timeout
        self._sign = 1 if direction == "minimize" else -1
        arrays = _checked(curves)
        self.curves = {k: np.where(np.isnan(a), self._sign * np.inf, a) for k, a in arrays.items()}
        self.baseline = self._known(baseline or list(arrays)[-1])
        columns = arrays[self.baseline].shape[1]
        self.n_trials = None if timeout else columns
        self.grid = time_steps(timeout, columns) if timeout else np.arange(1, columns + 1)
        self.trials = {label: np.asarray(counts) for label, counts in (trials or {}).items()}
        self.seconds = {label: np.asarray(spent) for label, spent in (seconds or {}).items()}
        self.best_params, self.notes = dict(best_params or {}), list(notes)

    @classmethod
    def from_runs(
        cls,
        runs: Mapping[str, Sequence[Run]],
        tag: dict[str, Any],
        timeout: float | None,
        notes: Sequence[str] = (),
    ) -> Self:
        """Gather each sampler's runs; ``tag`` is what `compare` records on their studies."""
        best = min if tag["direction"] == "minimize" else max

        def best_params(own: Sequence[Run]) -> dict[str, Any]:
            scored = [run for run in own if run.params]
            return best(scored, key=lambda run: run.curve[-1]).params if scored else {}

        return cls(
            {label: [run.curve for run in own] for label, own in runs.items()},
            direction=tag["direction"],
            baseline=tag["baseline"] if tag["baseline"] in runs else None,
            name=tag["name"],
            best_params={label: best_params(own) for label, own in runs.items()},
            command=tag["command"],
            timeout=timeout,
            trials={label: [run.trials for run in own] for label, own in runs.items()},
            seconds={label: [run.seconds for run in own] for label, own in runs.items()},
            notes=notes,
        )

    @property
    def budget(self) -> str:
        """What each run was given, in words."""
        return f"{self.timeout:g} seconds" if self.timeout else f"{self.n_trials} trials"

    def quartiles(self, sampler: str) -> np.ndarray:
        """Return the lower quartile, median and upper quartile over seeds, shaped (3, columns)."""
        curves = self.curves[self._known(sampler)]
        # Interpolating would turn a run with no result yet into NaN.
        low = np.quantile(curves, 0.25, axis=0, method="lower")
        high = np.quantile(curves, 0.75, axis=0, method="higher")
        return np.array([low, np.median(curves, axis=0), high])

    def ranking(self) -> list[str]:
        """Return the samplers by their final median, best first. Of equals, the sooner there."""

        def key(sampler: str) -> tuple[float, float]:
            losses = self._losses(sampler)
            end = np.median(losses[:, -1])
            return end, statistics.trials_to_reach(losses, end) or 0

        return sorted(self.curves, key=key)

    def scores(self, baseline: str | None = None) -> dict[str, Score]:
        """Score every other sampler against ``baseline``, by default the comparison's own."""
        baseline = self._known(baseline or self.baseline)
        others, theirs = [k for k in self.curves if k != baseline], self._losses(baseline)
        p_values = statistics.holm(
            [statistics.mann_whitney(self._losses(k), theirs) for k in others]
        )
        return {
            sampler: self._score(sampler, baseline, float(p))
            for sampler, p in zip(others, p_values, strict=True)
        }

    def rows(self, baseline: str | None = None) -> list[list[str]]:
        """Return the table as text cells: the header, then the samplers, best first."""
        baseline = baseline or self.baseline
        scores, ends = self.scores(baseline), self._ends()
        has_goal = ends[baseline][1] != "none"
        spent = {"Seconds spent": {k: np.median(s) for k, s in self.seconds.items()}}
        if self.timeout:
            spent["Trials run"] = {k: np.median(t[:, -1]) for k, t in self.trials.items()}
        spent = {title: column for title, column in spent.items() if column}
        unit = "Seconds" if self.timeout else "Trials"
        header = ["Sampler", "Median (quartiles)", unit, "Speed-up (90%)", "Wins", "p"]
        return [[*header, "Final result", *spent]] + [
            [
                sampler,
                "{1} ({0} to {2})".format(*ends[sampler]),
                self._needed(sampler, baseline),
                *(
                    _cells(scores[sampler], has_goal)
                    if sampler in scores
                    else ["", "", "", "baseline"]
                ),
                *(readable(float(column[sampler]), 3) for column in spent.values()),
            ]
            for sampler in self.ranking()
        ]

    def table(self, baseline: str | None = None) -> str:
        """Return the table as aligned Markdown."""
        rows = [[cell.replace("|", r"\|") for cell in row] for row in self.rows(baseline)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        padded = (map(str.ljust, row, widths, strict=True) for row in rows)
        return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)

    def legend(self) -> str:
        """Return what the table's columns mean."""
        return (
            f"Best value after {self.budget}; {'lower' if self._sign > 0 else 'higher'} is better. "
            f"{'Seconds' if self.timeout else 'Trials'}: needed to reach {self.baseline}'s final "
            "median. Wins: chance that a run ends better than one of the baseline's. "
            "p: Mann-Whitney, with Holm's correction."
            + (" Seconds spent: by the median run, sampling included." if self.seconds else "")
        )

    def verdict(self) -> str:
        """Return in plain words which sampler ended best, which was fastest, and how clearly."""
        losses = {sampler: self._losses(sampler) for sampler in self.ranking()}
        return verdict.in_words(losses, self.scores(), self.baseline, self.budget)

    def plot(self) -> "Figure":  # noqa: UP037  # so that inspect.signature works
        """Return each sampler's median curve, in a band that holds the middle half of its runs."""
        from ..plots import plot_comparison  # Plotly is slow to load.

        return plot_comparison(self)

    def __repr__(self) -> str:
        return "\n\n".join([f"{self.table()}\n{self.legend()}", self.verdict(), *self.notes])

    def _repr_html_(self) -> str:
        header, *rows = ([escape(cell) for cell in row] for row in self.rows())
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
        return (
            f"<p><b>{escape(self.verdict())}</b> {escape(' '.join(self.notes))}</p>"
            f"<table><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"
            f"<p><small>{escape(self.legend())}</small></p>"
        )

    def _losses(self, sampler: str) -> np.ndarray:
        return self._sign * self.curves[sampler]

    def _ends(self) -> dict[str, list[str]]:
        """Return each sampler's final quartiles, with enough digits to tell the medians apart."""
        ends = {sampler: self.quartiles(sampler)[:, -1] for sampler in self.curves}
        digits = digits_for(median for _, median, _ in ends.values())
        return {
            sampler: [readable(end, digits) if np.isfinite(end) else "none" for end in quartiles]
            for sampler, quartiles in ends.items()
        }

    def _reach(self, sampler: str, baseline: str) -> tuple[int | None, float | None]:
        """Return the trials, and under a timeout the seconds, to the baseline's final median."""
        level = np.median(self._losses(baseline)[:, -1])
        column = statistics.trials_to_reach(self._losses(sampler), level)
        if column is None or not self.timeout:
            return column, None
        trials = self.trials.get(sampler)
        count = None if trials is None else round(np.median(trials[:, column - 1]))
        return count, float(self.grid[column - 1])

    def _needed(self, sampler: str, baseline: str) -> str:
        trials, seconds = self._reach(sampler, baseline)
        return readable(seconds or trials or "not reached", 3)

    def _score(self, sampler: str, baseline: str, p: float) -> Score:
        ours, theirs = self._losses(sampler), self._losses(baseline)
        wins = statistics.win_rate(ours, theirs)
        if p < SIGNIFICANCE:
            finding = "better" if wins > 0.5 else "worse"
        elif statistics.can_be_significant(len(ours), len(theirs), len(self.curves) - 1):
            finding = "no clear difference"
        else:
            finding = "too few seeds"
        speedup, low, high = statistics.mean_speedup([(ours, theirs)])
        trials, seconds = self._reach(sampler, baseline)
        return Score(trials, speedup, (low, high), wins, p, finding, seconds)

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


def _cells(score: Score, has_goal: bool) -> list[str]:
    # A sampler that never gets there is slower, even if the baseline passes it only at the end.
    is_slower = not (score.trials or score.seconds) and round(score.speedup, 2) >= 1
    speedup = "{:.2f}x ({:.2f} to {:.2f})".format(score.speedup, *score.interval)
    return [
        ("under 1x" if is_slower else speedup) if has_goal else "",
        percent(score.wins, 0),
        verdict.p_value(score.p),
        score.verdict,
    ]
