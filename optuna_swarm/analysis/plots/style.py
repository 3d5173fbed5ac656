"""The look that all figures share. They are transparent, and read on light and dark pages."""

from math import ceil, floor, log10
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.trial import FrozenTrial

from ..text import plotly_text, readable
from ..trials import TrialTable, broken_constraints

# After Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#1783c6", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#9c7a38"]
BLUE, RED, GREEN = COLOURS[:3]
INK, GREY = "#787f88", "#a4adb6"  # INK has a contrast of 4 against both white and near black.
CLEAR, FAINT = "rgba(0,0,0,0)", "rgba(128,138,150,0.2)"
FONTS = (
    "system-ui, 'Segoe UI', 'Noto Sans', 'Noto Sans Bengali', 'Noto Sans Devanagari', "
    "'Nirmala UI', 'Kohinoor Bangla', 'Kohinoor Devanagari', sans-serif"
)
NO_VALUES = "No trial has a result yet."
_HOVERED_PARAMETERS = 12

_AXIS = {
    "gridcolor": FAINT,
    "zeroline": False,
    "automargin": True,
    "exponentformat": "e",
    "minexponent": 5,
    "ticklabelstandoff": 4,
    "title": {"standoff": 10},
}
# Plotly's own templates add 7 kB to each figure, which the dashboard callback has to store.
_TEMPLATE = {
    "layout": {
        "font": {"family": FONTS, "color": INK, "size": 13},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "title": {"x": 0.02, "y": 1, "yanchor": "top", "pad": {"t": 28}},
        # At the foot of the figure a legend makes room for itself, however many rows it needs.
        "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "#30363d", "bordercolor": INK, "font": {"color": "white"}},
        "modebar": {"bgcolor": CLEAR, "color": GREY, "activecolor": BLUE},
        "margin": {"l": 50, "r": 20, "t": 90, "b": 50},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def figure(title: str, subtitle: str, traces: list[Any], **layout: Any) -> go.Figure:
    """Return a figure in the shared style. The titles are plain text."""
    titles = {"text": plotly_text(title), "subtitle": {"text": plotly_text(subtitle)}}
    return go.Figure(traces, {"template": _TEMPLATE, "title": titles, **layout})


def empty(title: str, reason: str) -> go.Figure:
    """Return a figure that says why it has nothing to show."""
    note = {"text": reason, "showarrow": False, "xref": "paper", "yref": "paper"}
    hidden = {"visible": False}
    return figure(title, "", [], annotations=[note], xaxis=hidden, yaxis=hidden)


def titled(title: str, table: TrialTable) -> str:
    """Return a title that names the objective, if the study has others."""
    return f"{title}: {table.value_name}" if table.is_one_of_several else title


def coverage(table: TrialTable, *, scored_only: bool = True) -> str:
    """Say how far a figure goes, as it may be a live one, and which trials it leaves out."""
    left_out = table.left_out() if scored_only else {}
    counts = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    return f"Up to trial {table.numbers[-1]}" + (f", without {counts}" if counts else "")


def value_axis(name: str, values: np.ndarray, *, percent: bool = False) -> dict[str, Any]:
    """Return an axis for ``values``: logarithmic if they span more than two powers of ten."""
    finite = values[np.isfinite(values)]
    axis: dict[str, Any] = {"title": {"text": plotly_text(name)}}
    if percent:
        # Around a single value Plotly would run from 0% to 200%.
        is_flat = finite.size and finite.min() == finite.max()
        span = {"range": [finite[0] - 0.095, finite[0] + 0.005]} if is_flat else {}
        return axis | {"tickformat": "~%", "hoverformat": ".2%"} | span
    is_wide = finite.size and 0 < 100 * finite.min() < finite.max()
    return axis | (log_axis(finite.min(), finite.max()) if is_wide else {})


def log_axis(low: float, high: float, most: int = 9) -> dict[str, Any]:
    """Return a logarithmic axis with up to ``most`` round ticks; Plotly's own may collide."""
    if high <= 5 * low:
        return {"type": "log"}
    powers = range(floor(log10(low)), floor(log10(high)) + 1)
    leads = (1, 2, 5) if high < 300 * low else (1,)
    ticks = [t for p in powers for n in leads if low <= (t := float(f"{n}e{p}")) <= high]
    return {"type": "log", "tickvals": ticks[:: ceil(len(ticks) / most)], "tickformat": "~g"}


def count_axis(name: str, last: float) -> dict[str, Any]:
    """Return an axis of whole numbers up to ``last``."""
    return {"title": {"text": plotly_text(name)}, **({"dtick": 1} if last < 10 else {})}


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> go.Scatter:
    """Return a line, with its points marked while they are few."""
    mode = "lines+markers" if len(x) <= 30 else "lines"
    return go.Scatter(x=x, y=y, name=name, mode=mode, line={"color": colour, **style})


def describe(trial: FrozenTrial) -> str:
    """Return a trial's hover text."""
    values = ", ".join(readable(value, 6) for value in trial.values or ())
    state = "infeasible" if broken_constraints(trial) else trial.state.name.lower()
    outcome = values if state == "complete" else f"{values} ({state})" if values else state
    params = [plotly_text(f"{name} = {readable(value)}") for name, value in trial.params.items()]
    if len(params) > _HOVERED_PARAMETERS:
        params[_HOVERED_PARAMETERS:] = [f"and {len(params) - _HOVERED_PARAMETERS} more"]
    return "<br>".join([f"<b>Trial {trial.number}: {outcome}</b>", *params])


def thin(items: Any, most: int) -> Any:
    """Return at most ``most`` of an array's items, evenly spread, with the first and the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]
