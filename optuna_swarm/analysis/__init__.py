"""Compare samplers, and see what a study did.

Plotly loads only with the modules that draw: `plots`, `report` and `dashboard`.
"""

from .compare.result import Comparison
from .compare.run import compare
from .compare.statistics import (
    Score,
    holm,
    mann_whitney,
    mean_speedup,
    speedup,
    t_test,
    trials_to_reach,
    wilcoxon,
    win_rate,
)
from .compare.store import load_comparison

__all__ = [
    "Comparison",
    "Score",
    "compare",
    "holm",
    "load_comparison",
    "mann_whitney",
    "mean_speedup",
    "speedup",
    "t_test",
    "trials_to_reach",
    "wilcoxon",
    "win_rate",
]
