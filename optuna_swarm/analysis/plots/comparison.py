"""Samplers' curves, side by side."""

from itertools import cycle
from typing import Any, Protocol

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from ..text import digits_for, plotly_text, readable
from .style import COLOURS, INK, count_axis, empty, figure, line, log_axis


class Compared(Protocol):
    """What is drawn of a `Comparison`, which itself depends on this module."""

    curves: dict[str, np.ndarray]
    grid: np.ndarray
    direction: str
    baseline: str
    timeout: float | None

    def quartiles(self, sampler: str) -> np.ndarray: ...


def plot_comparison(comparison: Compared) -> go.Figure:
    """Plot each sampler's median curve, in a band that holds the middle half of its runs.

    Curves show the gap to the best value of any run, on a log scale: values themselves would
    merge as they close in on anything but 0. Hovering shows the values.
    """
    title, sign = "Gap to the best value found", 1 if comparison.direction == "minimize" else -1
    losses = sign * np.concatenate(list(comparison.curves.values()))
    if not np.isfinite(losses).any():
        return empty(title, "No run has a result.")
    best = sign * losses[np.isfinite(losses)].min()
    quartiles = {label: comparison.quartiles(label) for label in comparison.curves}
    gaps = {label: sign * (values[::sign] - best) for label, values in quartiles.items()}
    yaxis, zero = _gap_axis(np.array(list(gaps.values())))
    digits = digits_for([best, *(values[1, -1] for values in quartiles.values())])
    x, colours = comparison.grid, cycle(COLOURS)
    bands, medians = [], []
    for place, (label, gap) in enumerate(gaps.items()):
        low, median, high = np.where(np.isfinite(gap), gap.clip(zero), np.nan)
        colour = INK if label == comparison.baseline else next(colours)
        dash = "solid" if place < len(COLOURS) else "dash"
        bands.append(_band(x, low, high, colour).update(legendgroup=str(place)))
        trace = line(plotly_text(label), x, median, colour, width=2.5, shape="hv", dash=dash)
        values = [readable(value, digits) for value in quartiles[label][1]]
        trace.update(mode="lines" if len(x) > 1 else "markers", legendgroup=str(place))
        medians.append(trace.update(text=values, hovertemplate="%{text}"))
    return figure(
        title,
        f"The best is {readable(best, digits)}. Medians, with the middle half of the runs shaded",
        bands + medians,
        xaxis={"title": {"text": "Seconds"}} if comparison.timeout else count_axis("Trials", x[-1]),
        yaxis=yaxis,
        height=520,
        hovermode="x unified",
        legend={"traceorder": "normal"},
    )


def _gap_axis(gaps: np.ndarray) -> tuple[dict[str, Any], float]:
    """Return a log axis, and the height on it that stands for no gap: a little below all others."""
    positive = gaps[np.isfinite(gaps) & (gaps > 0)]
    low, high = (positive.min(), positive.max()) if positive.size else (1.0, 1.0)
    zero = low / max(2, (high / low) ** 0.1)
    axis = log_axis(low, high)
    ticks = [t for t in axis.get("tickvals", []) if t >= low] or [*{low, high}] * bool(
        positive.size
    )
    labels = {tick: readable(float(tick)) for tick in ticks} | ({zero: "0"} if 0 in gaps else {})
    bottom, top = np.log10([zero if 0 in gaps else low, high])
    margin = max(top - bottom, 1) / 20
    axis |= {"title": {"text": "Gap (lower is better)"}, "range": [bottom - margin, top + margin]}
    return axis | {"tickvals": [*labels], "ticktext": [*labels.values()]}, zero


def _band(x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> go.Scatter:
    known = np.isfinite(low) & np.isfinite(high)
    # Each value holds until the next, as the medians do.
    x, low, high = x[known].repeat(2)[1:], low[known].repeat(2)[:-1], high[known].repeat(2)[:-1]
    return go.Scatter(
        x=np.r_[x, x[::-1]],
        y=np.r_[low, high[::-1]],
        mode="none",
        fill="toself",
        fillcolor=f"rgba{(*hex_to_rgb(colour), 0.13)}",
        hoverinfo="skip",
        showlegend=False,
    )
