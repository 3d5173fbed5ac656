"""Lightning modules built from an Optuna trial, and the fast way to train them."""

from .base import Classifier
from .hardware import choose_device, tune_process
from .indic import IndicCNN
from .modular import ModularNet
from .sign import LayerwiseSignCNN, SignCNN
from .training import Fit, fit, predict

__all__ = [
    "Classifier",
    "Fit",
    "IndicCNN",
    "LayerwiseSignCNN",
    "ModularNet",
    "SignCNN",
    "choose_device",
    "fit",
    "predict",
    "tune_process",
]
