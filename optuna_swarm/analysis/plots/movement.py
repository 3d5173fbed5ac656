"""Where the members went."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study

from ..history import Axis, History
from ..text import plotly_text, short
from .style import BLUE, GREY, INK, RED, count_axis, describe, empty, figure, line, log_axis

# A browser animates this much smoothly; longer studies are thinned evenly.
_MAX_FRAMES = 60
_MAX_POINTS = 1500


def plot_diversity(study: Study) -> go.Figure:
    """Plot how far apart each generation's members lie: 0 on one point, about 1 if random.

    It is the root of the mean, over the parameters in use, of their variance within the
    generation over that of uniform draws. Log parameters are measured on their log scale.
    """
    history, title = History.of(study), "Diversity"
    x, groups = np.unique(history.generations, return_inverse=True)
    variances = [_relative_variance(axis, groups) for axis in history.axes().values()]
    measured = np.ma.masked_invalid(variances)
    if not measured.count():
        return empty(title, "No generation has two members yet.")
    diversity = np.sqrt(measured.mean(axis=0).filled(np.nan))
    traces = [
        line("This study", x, diversity, BLUE),
        line("Random search", x[[0, -1]], [1, 1], GREY, dash="dot").update(mode="lines"),
    ]
    yaxis = {"title": {"text": "Spread of the parameters"}, "rangemode": "tozero"}
    return figure(title, traces, xaxis=count_axis(history.generation_name, x[-1]), yaxis=yaxis)


def _relative_variance(axis: Axis, groups: np.ndarray) -> np.ndarray:
    """Return each group's variance over a uniform draw's; NaN with fewer than two values."""
    used = np.isfinite(axis.values)
    size, groups = groups.max() + 1, groups[used]
    counts = np.bincount(groups, minlength=size).astype(float)
    counts[counts < 2] = np.nan
    if axis.choices:
        # The variance of one-hot vectors is the chance that two members' categories differ.
        pairs, same = np.unique(groups * len(axis.choices) + axis.values[used], return_counts=True)
        squares = np.bincount((pairs // len(axis.choices)).astype(int), same**2, size)
        deviations, uniform = counts - squares / counts, 1 - 1 / len(axis.choices)
    else:
        unit = axis.unit()[used]
        means = np.bincount(groups, unit, size) / counts
        deviations, uniform = np.bincount(groups, (unit - means[groups]) ** 2, size), 1 / 12
    return deviations / (counts - 1) / uniform


def plot_movement(
    study: Study, params: Sequence[str] | None = None, *, objective: int = 0
) -> go.Figure:
    """Animate the members over two parameters, a generation a frame, above all the trials.

    ``params`` defaults to the two that are used most, numbers before categories. A member
    that does not use one of them is hidden for that frame.
    """
    history, title = History.of(study, objective), "Members on the move"
    axes = _choose(history.axes(), params)
    if len(axes) < 2:
        return empty(title, "This takes two parameters that vary.")
    points = np.array([_positions(axis, history.members) for axis in axes])
    frames = [
        _frame(history, points, g) for g in _thin(np.unique(history.generations), _MAX_FRAMES)
    ]
    members = go.Scatter(
        name="Members" if history.is_swarm else "This batch",
        mode="markers+text",
        marker={"color": RED, "size": 18, "line": {"color": "white", "width": 1}},
        textfont={"color": "white", "size": 11},
        hoverinfo="text",
    )
    best = go.Scatter(
        name="Best so far",
        mode="markers",
        marker={"color": INK, "size": 28, "symbol": "circle-open", "line": {"width": 2}},
        hoverinfo="text",
    )
    shown = [
        trace.update(data) for trace, data in zip([members, best], frames[0].data, strict=True)
    ]
    layout = {"xaxis": _layout(axes[0]), "yaxis": _layout(axes[1]), "height": 580}
    controls = _controls([frame.name for frame in frames], history.generation_name)
    traces = [_backdrop(history, points), *shown]
    return figure(title, traces, **layout, **controls).update(frames=frames)


def _choose(axes: dict[str, Axis], params: Sequence[str] | None) -> list[Axis]:
    if params is None or not axes:
        return sorted(axes.values(), key=_preference)[:2]
    if isinstance(params, str) or len(params) != 2 or not set(params) <= axes.keys():
        raise ValueError(f"params={params!r} must name two of {list(axes)}.")
    return [axes[name] for name in params]


def _preference(axis: Axis) -> tuple[int, bool, int]:
    levels = min(len(np.unique(axis.values)), 10)
    return np.isnan(axis.values).sum(), bool(axis.choices), -levels


def _thin(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _positions(axis: Axis, members: np.ndarray) -> np.ndarray:
    """Give each member a lane of its own within a category, so that none hides another."""
    lanes = ((members + 0.5) / (members.max() + 1) - 0.5) / 2
    return axis.values + lanes if axis.choices else axis.values


def _layout(axis: Axis) -> dict[str, Any]:
    layout: dict[str, Any] = {"title": {"text": plotly_text(axis.name)}}
    low, high = np.log10([axis.low, axis.high]) if axis.log else (axis.low, axis.high)
    layout["range"] = [low - (high - low) / 25, high + (high - low) / 25]
    if axis.choices:
        layout["tickvals"] = list(range(len(axis.choices)))
        layout["ticktext"] = [plotly_text(short(choice)) for choice in axis.choices]
    return layout | (log_axis(axis.low, axis.high) if axis.log else {})


def _backdrop(history: History, points: np.ndarray) -> go.Scatter:
    """Colour by rank, which neither outliers nor the direction can wash out."""
    ranked = _thin(history.ranking(), _MAX_POINTS)[::-1]
    x, y = points[:, ranked]
    ends = {"tickvals": [0, 1], "ticktext": ["worst", "best"]}
    marker = {
        "color": np.linspace(0, 1, len(ranked)),
        "colorscale": ["#dfe8ee", "#9cc5de", BLUE],
        "size": 7,
        "colorbar": {**ends, "thickness": 10, "outlinewidth": 0},
    }
    text = [describe(history.trials[i]) for i in ranked]
    return go.Scatter(
        x=x, y=y, name="All trials", mode="markers", marker=marker, hovertext=text, hoverinfo="text"
    )


def _frame(history: History, points: np.ndarray, generation: int) -> go.Frame:
    current = np.flatnonzero(history.generations == generation)
    ranked = history.ranking()
    best = ranked[history.generations[ranked] <= generation][:1]
    members, leader = (
        {
            "x": points[0, chosen],
            "y": points[1, chosen],
            "hovertext": [describe(history.trials[i]) for i in chosen],
        }
        for chosen in (current, best)
    )
    labels = list(map(str, history.members[current]))
    data = [go.Scatter(members, ids=labels, text=labels), go.Scatter(leader)]
    return go.Frame(name=str(generation), data=data, traces=[1, 2])


def _controls(names: list[str], label: str) -> dict[str, Any]:
    def go_to(text: str, frames: list[Any] | None, ms: int) -> dict[str, Any]:
        timing = {"frame": {"duration": ms, "redraw": False}, "transition": {"duration": ms * 0.8}}
        options = {"mode": "immediate", "fromcurrent": True, **timing}
        return {"label": text, "method": "animate", "args": [frames, options]}

    buttons = {
        "type": "buttons",
        "buttons": [go_to("Play", None, 600), go_to("Pause", [None], 0)],
        "direction": "right",
        "showactive": False,
        "pad": {"t": 80},
        **{"x": 0, "xanchor": "left", "y": 0, "yanchor": "top"},
    }
    slider = {
        "steps": [go_to(name, [name], 200) for name in names],
        "currentvalue": {"prefix": f"{label}: ", "xanchor": "right"},
        "pad": {"t": 60, "l": 150},
    }
    return {"updatemenus": [buttons], "sliders": [slider]}
