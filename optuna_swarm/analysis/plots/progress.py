"""How good the results became, and how soon."""

from bisect import insort
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study
from plotly.colors import hex_to_rgb

from ..comparison import Comparison
from ..history import History
from ..text import plotly_text
from .style import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    INK,
    NO_VALUES,
    RED,
    count_axis,
    describe,
    empty,
    figure,
    line,
    value_axis,
)


def plot_generations(study: Study, *, objective: int = 0) -> go.Figure:
    """Plot the best, mean and worst value of each generation, and the best so far.

    Only complete, feasible trials count. Without a swarm, ten trials stand for a generation.
    """
    history = History.of(study, objective)
    title = f"Best, mean and worst by {history.generation_name.lower()}"
    ranked = history.ranking()
    if not ranked.size:
        return empty(title, NO_VALUES)
    ranked = ranked[np.argsort(history.generations[ranked], kind="stable")]
    x, first, counts = np.unique(history.generations[ranked], return_index=True, return_counts=True)
    values = history.values[ranked]
    so_far = history.sign * np.minimum.accumulate(history.sign * values[first])
    traces = [
        line("Worst", x, values[first + counts - 1], RED, width=1.5),
        line("Mean", x, np.add.reduceat(values, first) / counts, GREY, width=1.5),
        line("Best", x, values[first], BLUE),
        line("Best so far", x, so_far, INK, dash="dot").update(mode="lines"),
    ]
    xaxis = count_axis(history.generation_name, x[-1])
    yaxis = value_axis(history.value_name, values)
    return figure(title, traces, xaxis=xaxis, yaxis=yaxis, hovermode="x unified")


def plot_leaders(study: Study, *, objective: int = 0) -> go.Figure:
    """Plot the three best trials so far: GWO's alpha, beta and delta."""
    history, title = History.of(study, objective), "The three leaders"
    changes = _leader_changes(history)
    if not changes:
        return empty(title, NO_VALUES)
    traces = []
    for rank, (name, colour) in enumerate({"Best": BLUE, "Second": GREEN, "Third": RED}.items()):
        held = {number: best[rank] for number, best in changes.items() if rank < len(best)}
        trace = line(name, list(held), history.values[list(held.values())], colour, shape="hv")
        text = [describe(history.trials[i]) for i in held.values()]
        mode = "lines" if len(held) > 1 else "markers"
        traces.append(trace.update(mode=mode, hovertext=text, hoverinfo="text", zorder=-rank))
    yaxis = value_axis(history.value_name, np.concatenate([trace.y for trace in traces]))
    return figure(title, traces, xaxis=count_axis("Trial", history.numbers[-1]), yaxis=yaxis)


def _leader_changes(history: History) -> dict[int, list[int]]:
    """Return the leaders' indices after each trial that changed them, and after the last."""
    costs = history.sign * history.values
    leaders: list[int] = []
    changes = {}
    for i in np.flatnonzero(np.isfinite(costs)):
        insort(leaders, int(i), key=lambda leader: costs[leader])
        del leaders[3:]
        if i in leaders:
            changes[history.numbers[i]] = leaders.copy()
    return changes | {history.numbers[-1]: leaders} if leaders else {}


def plot_front(study: Study, *, objectives: tuple[int, int] = (0, 1)) -> go.Figure:
    """Plot two objectives against each other, marking the trials that no other trial beats."""
    title = "Trade-off between objectives"
    if len(study.directions) < 2:
        return empty(title, "The study has one objective.")
    x, y = (History.of(study, objective) for objective in objectives)
    if not x.ranking().size:
        return empty(title, NO_VALUES)
    best = np.isin(x.numbers, [trial.number for trial in study.best_trials])
    traces = [
        go.Scatter(
            x=x.values[chosen],
            y=y.values[chosen],
            name=name,
            mode="markers",
            marker={"color": colour},
            hovertext=[f"Trial {number}" for number in x.numbers[chosen]],
        )
        for name, chosen, colour in [("Beaten", ~best, GREY), ("Pareto front", best, BLUE)]
    ]
    xaxis, yaxis = (value_axis(history.value_name, history.values) for history in (x, y))
    return figure(title, traces, xaxis=xaxis, yaxis=yaxis)


def plot_comparison(comparison: Comparison) -> go.Figure:
    """Plot each sampler's median curve, in a band that holds the middle half of its runs."""
    trials = np.arange(1, comparison.n_trials + 1)
    colours = cycle(COLOURS)
    bands: list[go.Scatter] = []
    medians: list[go.Scatter] = []
    for name in comparison.curves:
        low, median, high = comparison.quartiles(name)
        colour = INK if name == comparison.baseline else next(colours)
        group = {"legendgroup": str(len(medians))}
        bands.append(_band(trials, low, high, colour).update(group))
        medians.append(line(plotly_text(name), trials, median, colour, width=2.5).update(group))
    better = "lower" if comparison.direction == "minimize" else "higher"
    return figure(
        "Median over seeds, with the middle half of the runs shaded",
        bands + medians,
        xaxis=count_axis("Trials", comparison.n_trials),
        yaxis=value_axis(
            f"Best value so far ({better} is better)", np.concatenate([m.y for m in medians])
        ),
        hovermode="x unified",
        legend={"traceorder": "normal"},
    )


def _band(x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> go.Scatter:
    known = np.isfinite(low) & np.isfinite(high)
    return go.Scatter(
        x=np.r_[x[known], x[known][::-1]],
        y=np.r_[low[known], high[known][::-1]],
        mode="none",
        fill="toself",
        fillcolor=f"rgba{(*hex_to_rgb(colour), 0.13)}",
        hoverinfo="skip",
        showlegend=False,
    )
