"""The README's picture: ``python -m benchmarks.picture``, from the runs of the held-out table.

It needs Chromium on PATH.
"""

import shutil

import numpy as np
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright

from .samplers import curves
from .tasks import held_out

SEEDS, TRIALS = 10, 100
COLOURS = {"PSO": "#0072b2", "GWO": "#009e73", "TPE": "#d55e00", "Random": "#888888"}


def shares(rival: str) -> np.ndarray:
    """Return the share of all runs that have reached TPE's final median, after each trial."""
    return np.mean(
        [
            curves(task, rival, TRIALS, SEEDS)
            <= np.median(curves(task, "TPE", TRIALS, SEEDS)[:, -1])
            for suite in held_out().values()
            for task in suite
        ],
        axis=(0, 1),
    )


def figure() -> go.Figure:
    tasks = sum(map(len, held_out().values()))
    lines = [
        go.Scatter(x0=1, y=shares(rival), name=rival, line={"color": colour, "width": 3})
        for rival, colour in COLOURS.items()
    ]
    return go.Figure(lines).update_layout(
        template="plotly_white",
        title="Runs that have reached TPE's median result at 100 trials",
        title_subtitle_text=f"{tasks} tasks not used for tuning, {SEEDS} seeds each",
        xaxis_title="Trials",
        yaxis={"tickformat": ".0%", "range": [0, 1]},
        font_size=14,
        margin={"l": 60, "r": 20, "t": 95, "b": 50},
        width=760,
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
