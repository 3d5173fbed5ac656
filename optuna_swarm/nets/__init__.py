"""Lightning modules built from an Optuna trial, and the fast way to train them."""

from .base import Classifier
from .hardware import choose_device, tune_process
from .training import Fit, fit, predict

__all__ = [
    "Classifier",
    "Fit",
    "choose_device",
    "fit",
    "predict",
    "tune_process",
]
