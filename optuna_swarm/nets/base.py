"""The base class of every searched network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from numpy.typing import NDArray
from optuna.trial import BaseTrial
from torch import Tensor
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from ..data import Images
from .augmentation import augment
from .config import TrainingConfig
from .muon import MuonAdamW
from .ranges import Range, Ranges

type Batch = tuple[Tensor, Tensor]  # (N, H, W, C) pixels from 0 to 255, and (N,) labels
PROTOCOLS = ("heldout", "paper")


class Classifier(LightningModule, ABC):
    """An image classifier that an Optuna trial designs.

    A subclass writes three methods, and everything else has a default:

    - ``__init__`` takes JSON values, and calls ``self.save_hyperparameters()``.
    - `from_trial` asks a trial for those values.
    - ``forward`` turns (N, H, W, C) pixels from 0 to 255 into (N, classes) logits.

    Attributes:
        RANGES: The parameters whose range a user may change, through `check_ranges`.
        FIRST_TRIAL: Parameters that are known to work, for a search to start from.
        SECOND_TRIAL: What to change in those for a costlier net, which ends better if given time.
        config: The optimiser's settings, and the augmentation.
        batch_size: The images in a step of `fit`. None means all of them.
    """

    RANGES: ClassVar[dict[str, Range]] = {}
    FIRST_TRIAL: ClassVar[dict[str, Any]] = {}
    SECOND_TRIAL: ClassVar[dict[str, Any]] = {}
    config = TrainingConfig()
    batch_size: int | None = 32
    pixel_mean, pixel_std = 128.0, 64.0  # the scale of augmentation's changes of light

    def __init__(self) -> None:
        super().__init__()
        self.time_spent: Callable[[], float] = float  # 0, until a `Deadline` puts its clock here

    @classmethod
    @abstractmethod
    def from_trial(cls, trial: BaseTrial, images: Images) -> Self:
        """Build the untrained net that ``trial`` suggests for the training ``images``."""

    @classmethod
    def plan(cls, trial: BaseTrial, images: Images, **options: Any) -> Self:
        """Like `from_trial`, but allocate no weights: for `size`, `operations` and `describe`."""
        with torch.device("meta"):
            net = cls.from_trial(trial, images, **options)
            net.example_input_array = torch.zeros(2, *images.shape)
        return net

    @classmethod
    def check_ranges(cls, ranges: Ranges | None) -> dict[str, tuple[Any, Any]]:
        """Return each parameter's (low, high), with ``ranges`` in place of the defaults."""
        bounds = {name: (default.low, default.high) for name, default in cls.RANGES.items()}
        for name, (low, high) in (ranges or {}).items():
            if name not in cls.RANGES:
                raise ValueError(
                    f"{cls.__name__} has no range named {name!r}. "
                    f"Choose from {', '.join(cls.RANGES) or 'its RANGES, which is empty'}."
                )
            bounds[name] = cls.RANGES[name].checked(name, low, high)
        return bounds

    def describe(self) -> str:
        """Return the architecture on one line."""
        return ", ".join(f"{name}={value}" for name, value in self.hparams.items())

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum(parameter.numel() for parameter in self.parameters())

    @property
    def operations(self) -> int:
        """The multiply-adds for one image. By default only a net from `plan` can count them."""
        if not isinstance(example := self.example_input_array, Tensor):
            raise ValueError("The size of the images is unknown. Make the net with plan().")
        with torch.device(example.device), FlopCounterMode(display=False) as counter:
            self(example)
        return counter.get_total_flops() // (2 * len(example))

    def objective(self, accuracy: float, n_images: int) -> float:
        """Return a trial's value. Ties go to the cheaper net, by far less than one image."""
        return accuracy - 1e-4 / n_images * self.operations / (self.operations + 1e8)

    def trial_attrs(self) -> dict[str, Any]:
        """Return any further facts about this net for its trial to record."""
        return {}

    def extra_scores(self, probabilities: NDArray, labels: NDArray) -> dict[str, float]:
        """Return any scores to report beside the accuracy of these answers."""
        return {}

    def logits_and_features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return ``self(pixels)``, and (N, D) features by which to tell unfamiliar images."""
        logits = self(pixels)
        return logits, logits

    def reset_parameters(self) -> None:
        """Start again from the weights of a newly built net. `fit` does this first."""
        try:
            fresh = type(self)(**self.hparams)
        except TypeError as error:
            raise TypeError(
                f"{type(self).__name__} cannot be rebuilt from its hparams ({error}). "
                "Call self.save_hyperparameters() in its __init__."
            ) from error
        self.load_state_dict(fresh.state_dict())

    def trainer_epochs(self, epochs: int) -> int:
        """Return the ``max_epochs`` that `fit` gives its Trainer, to train for ``epochs``."""
        return epochs

    def augment(self, pixels: Tensor) -> Tensor:
        """Return a random variant of each of these training images."""
        epochs = self.trainer.max_epochs or -1
        if not (strength := self.config.augmentation_for(epochs if epochs > 0 else math.inf)):
            return pixels
        with torch.autocast(self.device.type, enabled=False):  # 16 bits cannot place a pixel
            images = at_least_float32(pixels.to(self.dtype)).permute(0, 3, 1, 2)
            images = augment((images - self.pixel_mean) / self.pixel_std, strength)
        return (images * self.pixel_std + self.pixel_mean).permute(0, 2, 3, 1)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the cross-entropy, with logit adjustment for rare classes (Menon et al., 2021).

        Adding the log prior in training leaves the net's own logits free of it. Labels are
        smoothed towards the prior too, since an even share would swamp a rare class.
        """
        smoothing = self.config.label_smoothing
        prior = getattr(self.trainer.datamodule, "prior", None)  # type: ignore[attr-defined]
        if prior is None or not self.config.balanced:
            return functional.cross_entropy(logits, labels, label_smoothing=smoothing)
        prior = prior.to(logits)
        targets = functional.one_hot(labels, len(prior)).to(prior).lerp(prior, smoothing)
        return functional.cross_entropy(logits + prior.log(), targets)

    def training_step(self, batch: Batch, *_: int) -> Tensor | None:
        logits = self(self.augment(batch[0]).to(self.dtype))
        return self.loss(at_least_float32(logits), batch[1].long())

    def validation_step(self, batch: Batch, *_: int) -> Tensor:
        """Log ``val_accuracy``, and return the predicted classes for the callbacks."""
        return self._log_accuracy("val_accuracy", *batch)

    def test_step(self, batch: Batch, *_: int) -> Tensor:
        return self._log_accuracy("test_accuracy", *batch)

    def predict_step(self, batch: Batch | Tensor, *_: int) -> Tensor:
        """Return the (N, classes) probabilities of a batch, with or without its labels."""
        pixels = batch if isinstance(batch, Tensor) else batch[0]
        return self(pixels.to(self.dtype)).float().softmax(dim=1)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return AdamW's parameter groups, each with its peak learning rate."""
        return self.config.groups(self.parameters())

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Lightning leaves a fused optimiser's gradients scaled, so it refuses to clip them.
        fused = not self.trainer.gradient_clip_val and self.trainer.precision != "16-mixed"
        kind = MuonAdamW if self.config.muon else torch.optim.AdamW
        optimizer = kind(self.parameter_groups(), betas=self.config.betas, fused=fused)
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < math.inf:
            return optimizer
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: self.config.schedule(max(step / steps, self.time_spent()))
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _log_accuracy(self, name: str, pixels: Tensor, labels: Tensor) -> Tensor:
        predicted = self(pixels.to(self.dtype)).argmax(dim=1)
        self.log(name, (predicted == labels).float().mean(), batch_size=len(labels), sync_dist=True)
        return predicted


def at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
