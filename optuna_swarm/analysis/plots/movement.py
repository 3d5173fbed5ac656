"""Where the members went."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study

from ..text import plotly_text, readable_column, shortened
from ..trials import Parameter, TrialTable
from .style import (
    BLUE,
    GREY,
    INK,
    RED,
    count_axis,
    coverage,
    describe,
    empty,
    figure,
    line,
    log_axis,
    thin,
    titled,
)

# A browser animates this much smoothly; longer studies are thinned evenly.
_MAX_FRAMES = 60
_MAX_POINTS = 1500


def plot_diversity(study: Study) -> go.Figure:
    """Plot how far apart each generation's members lie: 0 on one point, about 1 if random.

    It is the root of the mean, over the parameters in use, of their variance within the
    generation over that of uniform draws. Log parameters are measured on their log scale.
    """
    table, title = TrialTable.of(study), "Diversity"
    x, groups = np.unique(table.generations, return_inverse=True)
    variances = [_relative_variance(parameter, groups) for parameter in table.parameters().values()]
    measured = np.ma.masked_invalid(variances)
    if not measured.count():
        return empty(title, "No generation has two members yet.")
    diversity = np.sqrt(measured.mean(axis=0).filled(np.nan))
    traces = [
        line("This study", x, diversity, BLUE),
        line("Random search", x[[0, -1]], [1, 1], GREY, dash="dot").update(mode="lines"),
    ]
    yaxis = {"title": {"text": "Spread of the parameters"}, "rangemode": "tozero"}
    xaxis = count_axis(table.generation_name, x[-1])
    return figure(title, coverage(table, scored_only=False), traces, xaxis=xaxis, yaxis=yaxis)


def _relative_variance(parameter: Parameter, groups: np.ndarray) -> np.ndarray:
    """Return each group's variance over a uniform draw's; NaN with fewer than two values."""
    used = np.isfinite(parameter.values)
    size, groups = groups.max() + 1, groups[used]
    counts = np.bincount(groups, minlength=size).astype(float)
    counts[counts < 2] = np.nan
    if parameter.choices:
        # The variance of one-hot vectors is the chance that two members' categories differ.
        pairs, same = np.unique(
            groups * len(parameter.choices) + parameter.values[used], return_counts=True
        )
        squares = np.bincount((pairs // len(parameter.choices)).astype(int), same**2, size)
        deviations, uniform = counts - squares / counts, 1 - 1 / len(parameter.choices)
    else:
        unit = parameter.unit()[used]
        means = np.bincount(groups, unit, size) / counts
        deviations, uniform = np.bincount(groups, (unit - means[groups]) ** 2, size), 1 / 12
    return deviations / (counts - 1) / uniform


def plot_movement(
    study: Study, params: Sequence[str] | None = None, *, objective: int = 0
) -> go.Figure:
    """Animate the members over two parameters, a generation a frame, above the results.

    ``params`` defaults to the two that are used most, numbers before categories. A member
    that does not use one of them is hidden for that frame.
    """
    table = TrialTable.of(study, objective)
    title = titled("Members on the move", table)
    parameters = _choose(table.parameters(), params)
    if len(parameters) < 2:
        return empty(title, "This takes two parameters that vary.")
    points = np.array([_positions(parameter, table.members) for parameter in parameters])
    frames = [_frame(table, points, g) for g in thin(np.unique(table.generations), _MAX_FRAMES)]
    members = go.Scatter(
        name="Members" if table.is_swarm else "This batch",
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
    layout = {
        "xaxis": _layout(parameters[0]),
        "yaxis": _layout(parameters[1]),
        "height": 640,
        "margin": {"t": 130},
    }
    controls = _controls([frame.name for frame in frames], table.generation_name)
    traces = [_backdrop(table, points), *shown]
    return figure(title, coverage(table, scored_only=False), traces, **layout, **controls).update(
        frames=frames
    )


def _choose(parameters: dict[str, Parameter], params: Sequence[str] | None) -> list[Parameter]:
    if params is None or not parameters:
        return sorted(parameters.values(), key=_preference)[:2]
    if isinstance(params, str) or len(params) != 2 or not set(params) <= parameters.keys():
        raise ValueError(f"params={params!r} must name two of {list(parameters)}.")
    return [parameters[name] for name in params]


def _preference(parameter: Parameter) -> tuple[int, bool, int]:
    levels = min(len(np.unique(parameter.values)), 10)
    return int(np.isnan(parameter.values).sum()), bool(parameter.choices), -levels


def _positions(parameter: Parameter, members: np.ndarray) -> np.ndarray:
    """Give each member a lane of its own within a category, so that none hides another."""
    lanes = ((members + 0.5) / (members.max() + 1) - 0.5) / 2
    return parameter.values + lanes if parameter.choices else parameter.values


def _layout(parameter: Parameter) -> dict[str, Any]:
    layout: dict[str, Any] = {"title": {"text": plotly_text(parameter.name)}}
    low, high = (
        np.log10([parameter.low, parameter.high])
        if parameter.log
        else (parameter.low, parameter.high)
    )
    layout["range"] = [low - (high - low) / 25, high + (high - low) / 25]
    if parameter.choices:
        layout["tickvals"] = list(range(len(parameter.choices)))
        names = shortened(readable_column(parameter.choices), 16)
        layout["ticktext"] = [plotly_text(name) for name in names]
    return layout | (log_axis(parameter.low, parameter.high) if parameter.log else {})


def _backdrop(table: TrialTable, points: np.ndarray) -> go.Scatter:
    """Colour by rank, which neither outliers nor the direction can wash out."""
    scored = table.ranking()
    ranked = thin(scored, _MAX_POINTS)[::-1]
    name = "Complete" if "infeasible" not in table.left_out() else "Feasible"
    sample = f" ({len(ranked):,} of {len(scored):,})" if len(ranked) < len(scored) else ""
    x, y = points[:, ranked]
    ends = {"tickvals": [0, 1], "ticktext": ["worst", "best"]}
    marker = {
        "color": np.linspace(0, 1, len(ranked)),
        "colorscale": ["rgba(150,165,180,0.3)", BLUE],
        "size": 7,
        "colorbar": {**ends, "thickness": 10, "outlinewidth": 0},
    }
    text = [describe(table.trials[i]) for i in ranked]
    return go.Scatter(
        x=x,
        y=y,
        name=f"{name} trials{sample}",
        mode="markers",
        marker=marker,
        hovertext=text,
        hoverinfo="text",
    )


def _frame(table: TrialTable, points: np.ndarray, generation: int) -> go.Frame:
    current = np.flatnonzero(table.generations == generation)
    ranked = table.ranking()
    best = ranked[table.generations[ranked] <= generation][:1]
    members, leader = (
        {
            "x": points[0, chosen],
            "y": points[1, chosen],
            "hovertext": [describe(table.trials[i]) for i in chosen],
        }
        for chosen in (current, best)
    )
    labels = list(map(str, table.members[current]))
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
        "bordercolor": GREY,
        "pad": {"b": 8},
        **{"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom"},
    }
    slider = {
        "steps": [go_to(name, [name], 200) for name in names],
        "currentvalue": {"prefix": f"{label}: ", "xanchor": "right"},
        "pad": {"t": 50},
        "bordercolor": GREY,
        "tickcolor": GREY,
    }
    return {"updatemenus": [buttons], "sliders": [slider]}
