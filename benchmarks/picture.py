"""The README's picture: ``python -m benchmarks.picture``, from the runs of the two `real` tables.

It needs Chromium on PATH.
"""

import shutil
from collections.abc import Iterable

import numpy as np
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright
from plotly.subplots import make_subplots

from . import clock, models, samplers, tasks

SEEDS, TRIALS = 20, 80
COLOURS = {"GWOSampler": "#009e73", "TPESampler": "#d55e00"}


def reached(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return the share of our runs, and of TPE's, that are at TPE's final median by each point."""
    shares = [np.array(pair) <= np.median(pair[1][:, -1]) for pair in pairs]
    return np.mean(shares, axis=(0, 2))


def figure() -> go.Figure:
    suite, timed = tasks.trained(models.HELD_OUT), clock.real_tasks()
    by_trials = reached(samplers.paired(suite, "GWO", TRIALS, SEEDS))
    by_clock = reached(
        [clock.curves(task, form, SEEDS) for form in ("cost and CurvePruner", "TPE")]
        for task in timed
    )
    titles = f"By trials: {len(suite)} models", f"By the clock, with pruners: {len(timed)} models"
    figure = make_subplots(
        cols=2, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.05
    )
    for column, (shares, end) in enumerate([(by_trials, TRIALS), (by_clock, timed[0].timeout)], 1):
        for (name, colour), y in zip(COLOURS.items(), shares, strict=True):
            x, line = end * np.arange(1, len(y) + 1) / len(y), {"color": colour, "width": 3}
            figure.add_scatter(
                x=x, y=y, name=name, line=line, showlegend=column == 1, row=1, col=column
            )
    return figure.update_layout(
        template="plotly_white",
        title="Runs that have reached TPE's final median, on really trained models",
        xaxis_title="Trials",
        xaxis2_title="Seconds",
        yaxis={"tickformat": ".0%", "range": [0, 1]},
        legend={"x": 0.01, "y": 0.99},
        font_size=14,
        margin={"l": 60, "r": 20, "t": 95, "b": 50},
        width=820,
        height=380,
    )


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(device_scale_factor=1.5)
        page.set_content(figure().to_html(config={"staticPlot": True}))
        page.locator(".plotly-graph-div").screenshot(path="docs/curves.png")


if __name__ == "__main__":
    main()
