"""Compare samplers, and see what a study did.

Plotly loads only with the modules that draw: `plots`, `report` and `dashboard`.
"""

from .comparing import compare
from .comparison import Comparison, Score
from .statistics import holm, mann_whitney, mean_speedup, speedup, t_test, wilcoxon, win_rate
from .stored import load_comparison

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
    "wilcoxon",
    "win_rate",
]
