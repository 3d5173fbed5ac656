"""Plotly figures of any stored study, in the manner of `optuna.visualization`.

A figure with nothing to show has no traces, and says why.
"""

from .answers import plot_confusion, plot_misread
from .comparison import plot_comparison
from .effects import plot_effects
from .movement import plot_diversity, plot_movement
from .networks import plot_accuracy_size, plot_training_curves
from .progress import plot_front, plot_generations, plot_leaders

__all__ = [
    "plot_accuracy_size",
    "plot_comparison",
    "plot_confusion",
    "plot_diversity",
    "plot_effects",
    "plot_front",
    "plot_generations",
    "plot_leaders",
    "plot_misread",
    "plot_movement",
    "plot_training_curves",
]
