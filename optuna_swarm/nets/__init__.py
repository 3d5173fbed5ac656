"""Lightning modules that an Optuna trial designs, and a quiet Trainer for them."""

from .base import Classifier
from .callbacks import Deadline, Pruning
from .config import TrainingConfig
from .datamodule import ImageDataModule
from .hardware import choose_device, tune_process
from .indic import IndicCNN
from .modular import ModularNet
from .ranges import Range, Ranges
from .sign import LayerwiseSignCNN, SignCNN
from .training import Fit, fit, predict

__all__ = [
    "Classifier",
    "Deadline",
    "Fit",
    "ImageDataModule",
    "IndicCNN",
    "LayerwiseSignCNN",
    "ModularNet",
    "Pruning",
    "Range",
    "Ranges",
    "SignCNN",
    "TrainingConfig",
    "choose_device",
    "fit",
    "predict",
    "tune_process",
]
