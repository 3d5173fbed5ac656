"""What a network search found. These read the attrs that `optuna_swarm.search` records."""

from math import ceil
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study
from optuna.trial import FrozenTrial
from plotly.subplots import make_subplots

from .. import attrs
from ..history import History, column, record
from ..text import plotly_text
from .style import BLUE, COLOURS, GREY, RED, count_axis, empty, figure, line, value_axis

Curves = dict[str, dict[int, float]]  # quantity -> step -> value

_NO_RESULT = "The study has no tested winner."
_REPORTED = "reported value"
_COLUMNS = 6  # of misread images
_CAPTION = 18  # characters of a class name that fit below one


def plot_accuracy_size(study: Study) -> go.Figure:
    """Plot each complete network's accuracy against its size, joining the best for their size."""
    history, title = History.of(study), "Accuracy against size"
    sizes, accuracies = (column(history.trials, key) for key in (attrs.SIZE, attrs.ACCURACY))
    order = np.lexsort((-accuracies, sizes))
    order = order[np.isfinite((sizes + accuracies + history.values)[order])]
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
            hovertext=[_caption(history.trials[i]) for i in chosen],
            hoverinfo="x+y+text",
        )
        for name, chosen, colour, mode in [
            ("Other networks", order[~unbeaten], GREY, "markers"),
            ("Best for their size", order[unbeaten], BLUE, "lines+markers"),
        ]
    ]
    xaxis = value_axis("Weights", sizes[order]) | {"tickformat": "~s"}
    yaxis = {"title": {"text": "Accuracy in the search"}, "tickformat": ".1~%"}
    return figure(title, traces, xaxis=xaxis, yaxis=yaxis)


def _caption(trial: FrozenTrial) -> str:
    architecture = plotly_text(trial.user_attrs.get(attrs.ARCHITECTURE, ""))
    return f"Trial {trial.number}<br>{architecture}"


def plot_training_curves(study: Study, *, top: int = 5) -> go.Figure:
    """Plot the ``top`` best trials' curves, a panel for each quantity.

    Trials that recorded no curves show the intermediate values that they reported.
    """
    history, title = History.of(study), "Training curves of the best trials"
    curves = _best_curves(history, top)
    if not curves:
        return empty(title, "No complete trial has recorded curves.")
    names = list(dict.fromkeys(name for found in curves.values() for name in found))
    is_modular = record(study, attrs.SEARCH).get("recipe") == "modular"
    unit = "Fifth of the epochs" if is_modular else "Epoch"
    panels = make_subplots(
        cols=len(names), figure=figure(title, []), horizontal_spacing=0.25 / len(names)
    )
    for col, name in enumerate(names, start=1):
        drawn = {number: found[name] for number, found in curves.items() if name in found}
        for rank, (number, points) in enumerate(drawn.items()):
            colour = COLOURS[rank % len(COLOURS)]
            trace = line(f"Trial {number}", list(points), list(points.values()), colour)
            panels.add_trace(trace.update(legendgroup=str(number), showlegend=col == 1), 1, col)
        values = np.array([v for points in drawn.values() for v in points.values()], dtype=float)
        last = max(max(points) for points in drawn.values())
        panels.update_xaxes(count_axis("Step" if name == _REPORTED else unit, last), col=col)
        panels.update_yaxes(value_axis(name.replace("_", " ").capitalize(), values), col=col)
    return panels


def _best_curves(history: History, top: int) -> dict[int, Curves]:
    best: dict[int, Curves] = {}
    for trial in (history.trials[i] for i in history.ranking()):
        # Trials of one and the same net share their curves, and would hide each other.
        if len(best) < top and (curves := _curves(trial)) and curves not in best.values():
            best[trial.number] = curves
    return best


def _curves(trial: FrozenTrial) -> Curves:
    recorded = trial.user_attrs.get(attrs.CURVES)
    lists = recorded.items() if isinstance(recorded, dict) else ()
    curves = {name: dict(enumerate(v, start=1)) for name, v in lists if isinstance(v, list) and v}
    reported = dict(sorted(trial.intermediate_values.items()))
    return curves or ({_REPORTED: reported} if reported else {})


def plot_confusion(study: Study) -> go.Figure:
    """Plot the winner's confusion matrix on the test images.

    Mistakes have a colour scale of their own, or a good model's few would not show.
    """
    result, title = record(study, attrs.RESULT), "Confusion matrix of the test images"
    if not result.get("confusion"):
        return empty(title, _NO_RESULT)
    counts = np.array(result["confusion"])
    names = [plotly_text(name) for name in result["classes"]]
    right = np.eye(len(names), dtype=bool)
    traces = [
        _cells(np.where(right, counts, 0), names, ["#dcecf5", "#6fb1d8"]),
        _cells(np.where(right, 0, counts), names, ["#fbe3d0", RED]),
    ]
    every = ceil(len(names) / 50)
    ticks = {"tickvals": list(range(0, len(names), every)), "ticktext": names[::every]}
    axis = {**ticks, "showgrid": False, "tickfont": {"size": 13 if len(names) <= 30 else 10}}
    return figure(
        title,
        traces,
        xaxis={"title": {"text": "Predicted"}, **axis},
        yaxis={"title": {"text": "True class"}, "autorange": "reversed", **axis},
        height=int(np.clip(150 + 22 * len(names), 450, 900)),
        margin={"t": 60},
        plot_bgcolor="#f6f8fa",
    )


def _cells(counts: np.ndarray, names: list[str], colours: list[str]) -> go.Heatmap:
    def cell(true: int, predicted: int) -> str:
        count = counts[true, predicted]
        return f"{count} of {names[true]} read as {names[predicted]}" if count else ""

    indices = range(len(names))
    return go.Heatmap(
        z=np.where(counts > 0, counts, np.nan),
        zmin=0,
        zmax=max(counts.max(), 1),
        colorscale=colours,
        showscale=False,
        xgap=1,
        ygap=1,
        text=np.where(counts > 0, counts.astype(str), "").tolist(),
        texttemplate="%{text}" if len(names) <= 50 else None,
        hovertext=[[cell(true, predicted) for predicted in indices] for true in indices],
        hoverinfo="text",
        hoverongaps=False,
    )


def plot_misread(study: Study) -> go.Figure:
    """Show test images that the winner got wrong, each above its true and predicted class."""
    result, title = record(study, attrs.RESULT), "Misread test images (true → predicted)"
    misread = result.get("misread")
    if not misread:
        return empty(title, "No test image was misread." if misread == [] else _NO_RESULT)
    y, x = np.divmod(np.arange(len(misread)), _COLUMNS)
    captions = go.Scatter(
        x=x,
        y=y + 0.7,
        mode="text",
        textposition="bottom center",
        text=[_mistake(image["label"], image["predicted"]) for image in misread],
        hovertext=[plotly_text("{name}: {label} → {predicted}".format(**m)) for m in misread],
        hoverinfo="text",
    )
    rows = int(y[-1]) + 1
    return figure(
        title,
        [captions],
        images=[_thumbnail(*placed) for placed in zip(misread, x, y, strict=True)],
        xaxis={"visible": False, "fixedrange": True, "range": [-0.5, _COLUMNS - 0.5]},
        yaxis={"visible": False, "fixedrange": True, "range": [rows, 0]},
        height=70 + 130 * rows,
        margin={"l": 10, "r": 10, "t": 60, "b": 10},
    )


def _mistake(label: str, predicted: str) -> str:
    gap = " " if len(f"{label}{predicted}") < 12 else "<br>"
    names = (f"{n[: _CAPTION - 1]}…" if len(n) > _CAPTION else n for n in (label, predicted))
    return f"{gap}→ ".join(map(plotly_text, names))


def _thumbnail(image: dict[str, Any], x: int, y: int) -> dict[str, Any]:
    place = {
        "x": x,
        "y": y + 0.67,
        "xref": "x",
        "yref": "y",
        "xanchor": "center",
        "yanchor": "bottom",
    }
    return {"source": f"data:image/png;base64,{image['png']}", "sizex": 0.9, "sizey": 0.66, **place}
