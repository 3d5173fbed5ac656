"""What a network search found. These read the attrs that `optuna_swarm.search` records."""

from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study
from optuna.trial import FrozenTrial

from .. import attrs
from ..text import plotly_text
from ..trials import TrialTable
from ..winner import search_record
from .style import (
    BLUE,
    COLOURS,
    GREY,
    count_axis,
    coverage,
    empty,
    figure,
    line,
    titled,
    value_axis,
)

type LearningCurves = dict[str, dict[int, float]]  # quantity -> step -> value

_REPORTED = "reported value"


def plot_accuracy_size(study: Study) -> go.Figure:
    """Plot each complete network's accuracy against its size, joining the best for their size."""
    table, title = TrialTable.of(study), "Accuracy against size"
    if not table.is_search:
        return empty(title, "The study is no network search.")
    sizes, accuracies = (
        np.array([trial.user_attrs.get(key) for trial in table.trials], dtype=float)
        for key in (attrs.SIZE, attrs.ACCURACY)
    )
    order = np.lexsort((-accuracies, sizes))
    order = order[np.isfinite((sizes + accuracies + table.values)[order])]
    if not order.size:
        return empty(title, "No complete trial has recorded a size and an accuracy.")
    best_below = np.r_[-np.inf, np.maximum.accumulate(accuracies[order])[:-1]]
    unbeaten = accuracies[order] > best_below
    traces = [
        go.Scatter(
            x=sizes[chosen],
            y=accuracies[chosen],
            name=name,
            mode=mode,
            marker={"color": colour, "size": 9},
            line={"shape": "hv", "width": 1.5},
            hovertext=[_caption(table.trials[i]) for i in chosen],
            hoverinfo="x+y+text",
        )
        for name, chosen, colour, mode in [
            ("Other networks", order[~unbeaten], GREY, "markers"),
            ("Best for their size", order[unbeaten], BLUE, "lines+markers"),
        ]
    ]
    xaxis = value_axis("Weights", sizes[order]) | {"tickformat": "~s"}
    yaxis = value_axis("Accuracy in the search", accuracies[order], percent=True)
    return figure(title, coverage(table), traces, xaxis=xaxis, yaxis=yaxis)


def _caption(trial: FrozenTrial) -> str:
    architecture = plotly_text(trial.user_attrs.get(attrs.ARCHITECTURE, ""))
    return f"Trial {trial.number}<br>{architecture}"


def plot_training_curves(study: Study, *, top: int = 5) -> go.Figure:
    """Plot the values that the ``top`` best trials reported; for a network search, their curves."""
    table = TrialTable.of(study)
    title, curves = titled("Training curves of the best trials", table), _best_curves(table, top)
    if not curves:
        return empty(title, "No complete trial has reported values.")
    names = list(dict.fromkeys(name for found in curves.values() for name in found))
    traces, yaxes = [], {}
    for row, name in enumerate(names, start=1):
        panel = _panel(curves, name)
        values = np.concatenate([trace.y for trace in panel]).astype(float)
        label = name.replace("_", " ").capitalize()
        yaxes[f"yaxis{row}"] = value_axis(label, values, percent="accuracy" in name)
        traces += [trace.update(yaxis=f"y{row}") for trace in panel[::-1]]  # The best on top.
    step = "Step" if _REPORTED in names else _step_name(study)
    return figure(
        title,
        coverage(table, scored_only=False),
        traces,
        grid={"rows": len(names), "columns": 1, "ygap": 0.12},
        xaxis=count_axis(step, max(max(trace.x) for trace in traces)),
        legend={"traceorder": "reversed"},
        height=250 + 170 * len(names),
        **yaxes,
    )


def _panel(curves: dict[int, LearningCurves], name: str) -> list[go.Scatter]:
    """Draw one quantity. A trial keeps its colour in every panel, and has one legend entry."""
    return [
        line(f"Trial {number}", [*found[name]], [*found[name].values()], colour).update(
            legendgroup=str(number), showlegend=name == next(iter(found))
        )
        for (number, found), colour in zip(curves.items(), cycle(COLOURS))
        if name in found
    ]


def _step_name(study: Study) -> str:
    search = search_record(study)
    in_fifths = search["format"] == 1 and search["recipe"] == "modular"
    return search.get("curve_step") or ("Fifth of the epochs" if in_fifths else "Epoch")


def _best_curves(table: TrialTable, top: int) -> dict[int, LearningCurves]:
    best: dict[int, LearningCurves] = {}
    for trial in (table.trials[i] for i in table.ranking()):
        if len(best) >= top:
            break
        # Trials of one and the same net share their curves, and would hide each other.
        if (curves := _curves(trial, table.is_search)) and curves not in best.values():
            best[trial.number] = curves
    return best


def _curves(trial: FrozenTrial, is_search: bool) -> LearningCurves:
    recorded = trial.user_attrs.get(attrs.CURVES, {}) if is_search else {}
    curves = {name: dict(enumerate(values, start=1)) for name, values in recorded.items() if values}
    reported = dict(sorted(trial.intermediate_values.items()))
    return curves or ({_REPORTED: reported} if reported else {})
