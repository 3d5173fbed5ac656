"""Lightning modules that an Optuna trial designs, and a quiet Trainer for them."""

from .base import Classifier
from .calibration import Calibration
from .callbacks import Deadline, Pruning
from .config import TrainingConfig
from .datamodule import ImageDataModule
from .hardware import choose_device, tune_process
from .indic import IndicCNN
from .inference import export_onnx, predict
from .modular import ModularNet
from .pretrained import Pretrained
from .ranges import Range, Ranges
from .sign import LayerwiseSignCNN, SignCNN
from .training import Fit, fit

__all__ = [
    "Calibration",
    "Classifier",
    "Deadline",
    "Fit",
    "ImageDataModule",
    "IndicCNN",
    "LayerwiseSignCNN",
    "ModularNet",
    "Pretrained",
    "Pruning",
    "Range",
    "Ranges",
    "SignCNN",
    "TrainingConfig",
    "choose_device",
    "export_onnx",
    "fit",
    "predict",
    "tune_process",
]
