"""What each parameter does to the objective."""

from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from optuna.study import Study

from ..text import plotly_text, readable_column, shortened
from ..trials import TrialTable
from .style import BLUE, coverage, empty, figure, log_axis, value_axis

if TYPE_CHECKING:
    from ...samplers.importance import Effect

_COLUMNS = 2  # More would not fit a phone.
_FEWEST_TRIALS = 10  # The surrogate of fewer shows little but its own assumptions.


def plot_effects(study: Study, *, objective: int = 0, max_params: int = 12) -> go.Figure:
    """Plot the objective against each parameter, averaged over the others by the surrogate.

    The most important parameter comes first. All panels share one scale, so a flat line is a
    parameter that does not matter. Constraints play no part.
    """
    table = TrialTable.of(study, objective)
    title = f"{table.value_name} against each parameter"
    if len(table.ranking()) < _FEWEST_TRIALS or not table.parameters():
        return empty(title, f"This takes {_FEWEST_TRIALS} results, and a parameter that varies.")
    from ...samplers.importance import SurrogateImportanceEvaluator  # It loads scikit-learn.

    target = (lambda trial: trial.values[objective]) if table.is_one_of_several else None
    effects = SurrogateImportanceEvaluator().effects(study, target=target)
    if not effects:
        return empty(title, "Too few trials lie within today's ranges.")
    shown = list(effects.values())[:max_params]
    values = np.concatenate([effect.values for effect in shown])
    yaxis = value_axis(table.value_name, values, percent=table.is_search) | {
        "nticks": 5,
        "title": None,
    }
    traces, axes = [], dict[str, Any]()
    columns, names = min(_COLUMNS, len(shown)), shortened([*effects][:max_params], 18)
    for place, (name, effect) in enumerate(zip(names, shown, strict=True)):
        n, is_left = place + 1, place % columns == 0
        traces.append(_trace(effect).update(xaxis=f"x{n}", yaxis=f"y{n}"))
        axes[f"xaxis{n}"] = _xaxis(name, effect)
        axes[f"yaxis{n}"] = yaxis | {"matches": "y" if place else None, "showticklabels": is_left}
    rows = ceil(len(shown) / columns)
    some = f"; the top {len(shown)} of {len(effects)}" if len(shown) < len(effects) else ""
    return figure(
        title,
        f"{coverage(table, scored_only=False)}. Estimates, with shares of the variance{some}",
        traces,
        grid={"rows": rows, "columns": columns, "pattern": "independent", "ygap": 0.48},
        height=160 + 200 * rows,
        showlegend=False,
        **axes,
    )


def _trace(effect: Effect) -> go.Scatter:
    return go.Scatter(
        x=list(range(len(effect.params))) if effect.categorical else effect.params,
        y=effect.values,
        mode="markers" if effect.categorical else "lines",
        marker={"color": BLUE, "size": 10},
        line={"color": BLUE},
        text=[plotly_text(param) for param in readable_column(effect.params)],
        hovertemplate="%{text}: %{y}<extra></extra>",
    )


def _xaxis(name: str, effect: Effect) -> dict[str, Any]:
    share = f"{effect.importance:.0%}{'; range as 0 to 1' * effect.relative}"
    label = f"{plotly_text(name)}<br>({plotly_text(share)})"
    axis = {"title": {"text": label, "font": {"size": 13}, "standoff": 4}, "nticks": 4}
    if effect.categorical:
        choices = [plotly_text(c) for c in shortened(readable_column(effect.params), 8)]
        return axis | {"tickvals": list(range(len(choices))), "ticktext": choices}
    return axis | (log_axis(min(effect.params), max(effect.params), most=3) if effect.log else {})
