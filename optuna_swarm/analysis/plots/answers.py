"""How a network search's winner did on the test images."""

from textwrap import wrap
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study

from ..text import percent, plotly_text, shortened
from ..winner import describe_accuracy, read_answers, search_result
from .style import BLUE, INK, empty, figure, thin

_COLUMNS = 5  # of misread images
_CAPTION = 13  # characters of a class name that fit below one
_LABEL = 18  # and beside the confusion matrix


def plot_result(study: Study) -> go.Figure:
    """Show the winner's test accuracy in large type."""
    result, title = search_result(study), "Test accuracy of the winner"
    if result.get("test_accuracy") is None:
        return empty(title, _why_nothing(study))
    facts = [
        describe_accuracy(result),
        f"{result['architecture']}; {result['size']:,} weights",
        result.get("note") or "",
    ]
    details = "<br>".join(plotly_text(row) for fact in facts for row in wrap(fact, 64))
    text = go.Scatter(
        x=[0, 0],
        y=[0.8, 0.65],
        mode="text",
        text=[plotly_text(percent(result["test_accuracy"])), details],
        textposition=["middle center", "bottom center"],
        hoverinfo="skip",
    )
    text.textfont = {"size": [64, 14], "color": [BLUE, INK]}
    hidden = {"visible": False, "fixedrange": True}
    return figure(title, _whose(study), [text], xaxis=hidden, yaxis=hidden | {"range": [0, 1]})


def plot_confusion(study: Study, *, max_classes: int = 50) -> go.Figure:
    """Plot the winner's confusion matrix on the test images, or its most confused classes.

    Mistakes have a colour scale of their own, or a good model's few would not show.
    """
    answers, title = read_answers(study), "Confusion matrix of the test images"
    if not answers:
        return empty(title, _why_nothing(study))
    classes, pairs = answers["classes"], np.array(answers["counts"])
    shown = _most_confused(pairs, len(classes), max_classes)
    within = pairs[np.isin(pairs[:, :2], shown).all(axis=1)]
    counts = np.zeros((len(shown), len(shown)), dtype=int)
    counts[tuple(np.searchsorted(shown, within[:, :2].T))] = within[:, 2]
    subtitle = _whose(study)
    if len(shown) < len(classes):
        mistakes = f"{_mistakes(within)[:, 2].sum():,} of {_mistakes(pairs)[:, 2].sum():,} mistakes"
        subtitle += f"; {len(shown)} of {len(classes):,} classes, with {mistakes}"
    names, right = [classes[i] for i in shown], np.eye(len(shown), dtype=bool)
    axis = {
        "tickvals": list(range(len(names))),
        "ticktext": [plotly_text(name) for name in shortened(names, _LABEL)],
        "tickfont": {"size": 11},
        "showgrid": False,
    }
    angle = 0 if max(map(len, names)) <= 2 else -90
    return figure(
        title,
        subtitle,
        [
            _cells(np.where(right, counts, 0), names, ["#c4dff0", "#6fb1d8"]),
            _cells(np.where(right, 0, counts), names, ["#fbd9bf", "#ec8a3c"]),
        ],
        xaxis={"title": {"text": "Predicted"}, "tickangle": angle, **axis},
        yaxis={"title": {"text": "True class"}, "autorange": "reversed", **axis},
        height=max(450, 260 + 16 * len(names)),
        plot_bgcolor="rgba(128,138,150,0.08)",
        meta={"min_width": 170 + 15 * len(names)},
    )


def _mistakes(pairs: np.ndarray) -> np.ndarray:
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _most_confused(pairs: np.ndarray, n_classes: int, most: int) -> list[int]:
    """Return the classes of the commonest mistakes, then any others, in their own order."""
    wrong = _mistakes(pairs)
    confused = wrong[np.argsort(-wrong[:, 2], kind="stable"), :2].ravel().tolist()
    return sorted(list(dict.fromkeys([*confused, *range(n_classes)]))[:most])


def _cells(counts: np.ndarray, names: list[str], colours: list[str]) -> go.Heatmap:
    def cell(true: int, predicted: int) -> str:
        count = counts[true, predicted]
        return plotly_text(f"{count} of {names[true]} read as {names[predicted]}") if count else ""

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
        texttemplate="%{text}",
        textfont={"color": "#24292f"},
        hovertext=[[cell(true, predicted) for predicted in indices] for true in indices],
        hoverinfo="text",
        hoverongaps=False,
    )


def plot_misread(study: Study, *, max_images: int = 25) -> go.Figure:
    """Show test images that the winner got wrong, each above its true and predicted class."""
    answers, title = read_answers(study), "Misread test images (true → predicted)"
    if not answers.get("misread"):
        return empty(title, "No test image was misread." if answers else _why_nothing(study))
    misread = thin(np.array(answers["misread"]), max_images)
    y, x = np.divmod(np.arange(len(misread)), _COLUMNS)
    short = dict(zip(answers["classes"], shortened(answers["classes"], _CAPTION), strict=True))
    captions = go.Scatter(
        x=x,
        y=y + 0.62,
        mode="text",
        textposition="bottom center",
        textfont={"size": 11},
        text=[_caption(short[image["label"]], short[image["predicted"]]) for image in misread],
        hovertext=[plotly_text("{name}: {label} → {predicted}".format(**m)) for m in misread],
        hoverinfo="text",
    )
    rows, mistakes = max(int(y[-1]) + 1, 3), _mistakes(np.array(answers["counts"]))[:, 2].sum()
    return figure(
        title,
        f"{_whose(study)}; {len(misread)} of its {mistakes:,} mistakes",
        [captions],
        images=[
            _thumbnail(*placed) for placed in zip(misread, x.tolist(), y.tolist(), strict=True)
        ],
        xaxis={"visible": False, "fixedrange": True, "range": [-0.5, _COLUMNS - 0.5]},
        yaxis={"visible": False, "fixedrange": True, "range": [rows, 0]},
        height=100 + 120 * rows,
        margin={"l": 10, "r": 10, "b": 10},
    )


def _caption(label: str, predicted: str) -> str:
    gap = " " if len(label + predicted) < _CAPTION - 2 else "<br>"
    return f"{gap}→ ".join(map(plotly_text, (label, predicted)))


def _thumbnail(image: dict[str, Any], x: int, y: int) -> dict[str, Any]:
    return {
        "source": f"data:image/png;base64,{image['png']}",
        **{"x": x, "xref": "x", "xanchor": "center", "sizex": 0.9},
        **{"y": y + 0.6, "yref": "y", "yanchor": "bottom", "sizey": 0.58},
    }


def _whose(study: Study) -> str:
    return f"The network of trial {search_result(study)['trial']}"


def _why_nothing(study: Study) -> str:
    if search_result(study).get("test_accuracy") is None:
        return "The study has no tested winner."
    return "The artifact answers.json is missing. Run the search again to restore it."
