"""How good the results became, and how soon."""

from bisect import insort
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study

from ..trials import TrialTable, on_front
from .style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    NO_VALUES,
    RED,
    count_axis,
    coverage,
    describe,
    empty,
    figure,
    line,
    titled,
    value_axis,
)

# Each is wider than the one on top of it, so that leaders of equal value all show.
_LEADERS = [("Best", BLUE, 2), ("Second", GREEN, 5), ("Third", RED, 8)]


def plot_generations(study: Study, *, objective: int = 0) -> go.Figure:
    """Plot the best, mean and worst value of each generation, and the best so far.

    Only complete, feasible trials count. Without a swarm, ten trials stand for a generation.
    """
    table = TrialTable.of(study, objective)
    title = titled(f"Best, mean and worst by {table.generation_name.lower()}", table)
    ranked = table.ranking()
    if not ranked.size:
        return empty(title, NO_VALUES)
    ranked = ranked[np.argsort(table.generations[ranked], kind="stable")]
    x, first, counts = np.unique(table.generations[ranked], return_index=True, return_counts=True)
    values = table.values[ranked]
    so_far = table.sign * np.minimum.accumulate(table.sign * values[first])
    traces = [
        line("Worst", x, values[first + counts - 1], RED, width=1.5),
        line("Mean", x, np.add.reduceat(values, first) / counts, GREY, width=1.5),
        line("Best", x, values[first], BLUE),
        line("Best so far", x, so_far, INK, dash="dot").update(mode="lines"),
    ]
    xaxis = count_axis(table.generation_name, x[-1])
    yaxis = value_axis(table.value_name, values, percent=table.is_search)
    return figure(title, coverage(table), traces, xaxis=xaxis, yaxis=yaxis, hovermode="x unified")


def plot_leaders(study: Study, *, objective: int = 0) -> go.Figure:
    """Plot the three best trials so far: GWO's alpha, beta and delta."""
    table = TrialTable.of(study, objective)
    title, changes = titled("The three leaders", table), _leader_changes(table)
    if not changes:
        return empty(title, NO_VALUES)
    traces = []
    for rank, (name, colour, width) in enumerate(_LEADERS):
        held = {number: best[rank] for number, best in changes.items() if rank < len(best)}
        values = table.values[list(held.values())]
        trace = line(name, list(held), values, colour, shape="hv", width=width).update(
            mode="lines" if len(held) > 1 else "markers",
            marker={"size": 4 + 2 * width},
            opacity=1 - 0.3 * rank,
            hovertext=[describe(table.trials[i]) for i in held.values()],
            hoverinfo="text",
            legendrank=rank,
        )
        traces.append(trace)
    values = np.concatenate([trace.y for trace in traces])
    xaxis = count_axis("Trial", table.numbers[-1])
    yaxis = value_axis(table.value_name, values, percent=table.is_search)
    return figure(title, coverage(table), traces[::-1], xaxis=xaxis, yaxis=yaxis)


def _leader_changes(table: TrialTable) -> dict[int, list[int]]:
    """Return the leaders' indices after each trial that changed them, and after the last."""
    losses = table.sign * table.values
    leaders: list[int] = []
    changes = {}
    for i in np.flatnonzero(np.isfinite(losses)):
        insort(leaders, int(i), key=lambda leader: losses[leader])
        del leaders[3:]
        if i in leaders:
            changes[table.numbers[i]] = leaders.copy()
    return changes | {table.numbers[-1]: leaders} if leaders else {}


def plot_front(study: Study, *, objectives: tuple[int, int] = (0, 1)) -> go.Figure:
    """Plot two objectives against each other, marking the trials that no other trial beats.

    With more objectives, those that owe their place to another objective have a mark of their own.
    """
    title = "Trade-off between objectives"
    if len(study.directions) < 2:
        return empty(title, "The study has one objective.")
    tables = TrialTable.for_each_objective(study)
    if not set(objectives) <= set(range(len(tables))):
        raise ValueError(f"objectives={objectives!r} must be two of 0 to {len(tables) - 1}.")
    x, y = (tables[objective] for objective in objectives)
    scored = np.isfinite(x.values + y.values)
    if not scored.any():
        return empty(title, NO_VALUES)
    best = on_front(tables)
    here = best & on_front([x, y])
    groups: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("Beaten", scored & ~best, {"color": GREY, "opacity": 0.6}),
        (
            "On the front by another objective",
            best & ~here,
            {"color": BLUE, "symbol": "circle-open"},
        ),
        ("Pareto front", here, {"color": BLUE}),
    ]
    traces = [
        go.Scatter(
            x=x.values[chosen],
            y=y.values[chosen],
            name=name,
            mode="markers",
            marker={"size": 8, **marker},
            hovertext=[describe(x.trials[i]) for i in np.flatnonzero(chosen)],
            hoverinfo="text",
        )
        for name, chosen, marker in groups
        if chosen.any()
    ]
    xaxis, yaxis = (value_axis(table.value_name, table.values) for table in (x, y))
    return figure(title, coverage(x), traces, xaxis=xaxis, yaxis=yaxis, showlegend=True)
