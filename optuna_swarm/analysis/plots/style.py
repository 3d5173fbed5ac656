"""The look that all figures share."""

from math import floor, log10
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.trial import FrozenTrial

from ..text import plotly_text, short

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31"]
BLUE, RED, GREEN = COLOURS[:3]
INK, GREY = "#24292f", "#9aa4ae"
FONTS = (
    "system-ui, 'Segoe UI', 'Noto Sans', 'Noto Sans Bengali', 'Noto Sans Devanagari', "
    "'Nirmala UI', 'Kohinoor Bangla', 'Kohinoor Devanagari', sans-serif"
)
NO_VALUES = "No trial has a result yet."

_AXIS = {
    "gridcolor": "#eaeef2",
    "zeroline": False,
    "automargin": True,
    "exponentformat": "e",
    "ticklabelstandoff": 4,
    "title": {"standoff": 10},
}
# Plotly's own templates add 7 kB to each figure, which the dashboard callback has to store.
_TEMPLATE = {
    "layout": {
        "font": {"family": FONTS, "color": INK, "size": 13},
        "title": {"x": 0.02, "y": 1, "yanchor": "top", "pad": {"t": 22}},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "margin": {"l": 70, "r": 30, "t": 90, "b": 60},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def figure(title: str, traces: list[Any], **layout: Any) -> go.Figure:
    """Return a figure in the shared style."""
    return go.Figure(traces, {"template": _TEMPLATE, "title": {"text": title}, **layout})


def empty(title: str, reason: str) -> go.Figure:
    """Return a figure that says why it has nothing to show."""
    note = {"text": reason, "showarrow": False, "xref": "paper", "yref": "paper"}
    return figure(title, [], annotations=[note], xaxis={"visible": False}, yaxis={"visible": False})


def value_axis(name: str, values: np.ndarray) -> dict[str, Any]:
    """Return an axis for ``values``: logarithmic if they span more than two powers of ten."""
    finite = values[np.isfinite(values)]
    log = finite.size and 0 < 100 * finite.min() < finite.max()
    fractions = name == "Accuracy" and (finite <= 1).all()
    return {
        "title": {"text": plotly_text(name)},
        **(log_axis(finite.min(), finite.max()) if log else {}),
        **({"tickformat": ".2~%"} if fractions else {}),
    }


def log_axis(low: float, high: float) -> dict[str, Any]:
    """Return a logarithmic axis with a few round ticks; Plotly's own collide, or read a bare 2."""
    if high <= 5 * low:
        return {"type": "log"}
    first, last = floor(log10(low)), floor(log10(high))
    powers = range(first, last + 1, 1 + (last - first) // 8)
    ticks = [float(f"{n}e{p}") for p in powers for n in ((1, 2, 5) if last - first < 4 else (1,))]
    return {"type": "log", "tickvals": ticks, "tickformat": "~g"}


def count_axis(name: str, last: float) -> dict[str, Any]:
    """Return an axis of whole numbers up to ``last``."""
    return {"title": {"text": name}, **({"dtick": 1} if last < 10 else {})}


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> go.Scatter:
    """Return a line, with its points marked while they are few."""
    mode = "lines+markers" if len(x) <= 30 else "lines"
    return go.Scatter(x=x, y=y, name=name, mode=mode, line={"color": colour, **style})


def describe(trial: FrozenTrial) -> str:
    """Return a trial's hover text."""
    outcome = ", ".join(map(short, trial.values or ())) or trial.state.name.lower()
    params = [plotly_text(f"{k} = {short(v)}") for k, v in list(trial.params.items())[:10]]
    return "<br>".join([f"<b>Trial {trial.number}: {outcome}</b>", *params])
