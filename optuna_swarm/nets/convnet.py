"""What the sign and Indic CNNs share: a stack of layers, and its training."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch
from optuna.trial import BaseTrial
from torch import Tensor, nn

from ..choices import check_choice
from ..data import Images
from .base import PROTOCOLS, Classifier
from .config import HELDOUT, PAPER, TrainingConfig
from .cpu import run_fast
from .layers import Layer, LayerStyle, Resize, Shape, count_operations, plain_layers
from .ranges import Range, Ranges
from .torch_private import has_hooks

HELDOUT_STYLE = LayerStyle(batch_norm=True, dropout=0.125, pool_first=True)


class ConvNet(Classifier):
    """A chain of convolution, pooling and dense layers, then a linear output.

    ``layers`` is an ordinary ``nn.Sequential``. On a CPU its weights go through faster forms.

    Args:
        hidden: The layers before the output, each as (kind, width, kernel).
        shape: The images' (H, W, C).
        n_classes: The number of outputs.
        batch_size: Images a step, for `fit` or for your own DataLoader.
        protocol: "heldout" or "paper"; it chooses how the net is regularised and trained.
        mean, spread: Pixels enter as ``(pixels - mean) / spread``.
        image_size: If given, larger images first shrink until this is their longer side.
        tuning: The searched "learning_rate", "weight_decay" and "augmentation", if any.
    """

    PAPER_STYLE: ClassVar[LayerStyle]
    RANGES: ClassVar = {
        "learning_rate": Range(0.08, 0.8, least=1e-4, most=10),
        "weight_decay": Range(0.01, 0.5, least=1e-6, most=10),
        "augmentation": Range(0.25, 2.5, least=0, most=4),
        "image_size": Range(24, 64, least=4, most=512),
    }
    FIRST_TRIAL: ClassVar = {
        "learning_rate": HELDOUT.relative_rate,
        "weight_decay": HELDOUT.weight_decay,
        "augmentation": HELDOUT.augmentation,
        "image_size": 32,
        "head": "flatten",
    }

    def __init__(
        self,
        hidden: Sequence[Sequence[Any]],
        shape: Sequence[int],
        n_classes: int,
        batch_size: int,
        protocol: str = "heldout",
        mean: float = 0.0,
        spread: float = 255.0,
        image_size: int | None = None,
        tuning: dict[str, float] | None = None,
    ) -> None:
        super().__init__()
        check_choice("protocol", protocol, PROTOCOLS)
        hidden, shape = [list(layer) for layer in hidden], list(shape)  # as JSON returns them
        self.save_hyperparameters()
        self.architecture = [*(Layer(*layer) for layer in hidden), Layer("dense", n_classes)]
        self.shape, self.batch_size = Shape(*shape), batch_size
        self.pixel_mean, self.pixel_std = mean, spread
        self.as_published = protocol == "paper"
        self.config = PAPER if self.as_published else _tuned(**tuning) if tuning else HELDOUT
        self.input_shape = self.shape.shrunk_to(image_size)
        self.resize = Resize(self.shape, self.input_shape[:2])
        style = self.PAPER_STYLE if self.as_published else HELDOUT_STYLE
        self.layers = plain_layers(self.architecture, self.input_shape, style)
        self.reset_parameters()

    @classmethod
    def for_images(
        cls,
        hidden: Sequence[Layer],
        images: Images,
        *,
        batch_size: int,
        protocol: str = "heldout",
        **options: Any,
    ) -> Self:
        """Build a net of ``hidden`` layers that suits the training ``images``."""
        mean, spread = 0.0, 255.0
        if protocol == "heldout":
            sample = images.pixels[:: len(images) // 500 + 1]
            mean, spread = float(sample.mean()), max(float(sample.std()), 1.0)
        return cls(
            hidden, images.shape, len(images.classes), batch_size, protocol, mean, spread, **options
        )

    @classmethod
    def suggest_training(
        cls, trial: BaseTrial, images: Images, protocol: str, ranges: Ranges | None, tuned: bool
    ) -> dict[str, Any]:
        """Return the constructor's ``protocol``, and if ``tuned`` its last two arguments."""
        if not tuned or protocol == "paper":
            if unused := sorted(set(ranges or ()) & set(ConvNet.RANGES)):
                raise ValueError(f"{unused[0]} is searched only with tuned=True, under 'heldout'.")
            return {"protocol": protocol}
        bounds = cls.check_ranges(ranges)
        tuning = {
            name: trial.suggest_float(name, *bounds[name], log=name != "augmentation")
            for name in ("learning_rate", "weight_decay", "augmentation")
        }
        size, side = None, max(images.shape[:2])
        # Shrinking images that are small already only loses detail.
        if side > cls.FIRST_TRIAL["image_size"] or "image_size" in (ranges or ()):
            low, high = bounds["image_size"]
            size = trial.suggest_int("image_size", min(low, side), min(high, side), log=True)
        return {"protocol": protocol, "image_size": size, "tuning": tuning}

    @staticmethod
    def suggest_head(trial: BaseTrial) -> list[Layer]:
        """Dense layers read every pixel of the last maps, or only each map's mean."""
        head = trial.suggest_categorical("head", ("flatten", "average"))
        return [Layer("global")] if head == "average" else []

    def describe(self) -> str:
        resized = ["{}x{} pixels".format(*self.input_shape)] * (self.input_shape != self.shape)
        return " > ".join([*resized, *map(str, self.architecture)])

    @property
    def operations(self) -> int:
        return count_operations(self.architecture, self.input_shape)

    def objective(self, accuracy: float, n_images: int) -> float:
        return accuracy if self.as_published else super().objective(accuracy, n_images)

    def reset_parameters(self) -> None:
        """Draw fresh Xavier weights, and forget the batch statistics."""
        for layer in self.layers:
            if isinstance(layer, nn.BatchNorm2d):
                layer.reset_parameters()
            elif isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def augment(self, pixels: Tensor) -> Tensor:
        return super().augment(self.resize(pixels))

    def standardise(self, pixels: Tensor) -> Tensor:
        """Turn (N, H, W, C) pixels into the (N, C, H, W) input of ``layers``."""
        images = self.resize(pixels).permute(0, 3, 1, 2).to(self.dtype)
        return (images - self.pixel_mean) / self.pixel_std

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.standardise(pixels)
        if not self._may_run_fast(images):
            return self.layers(images)
        return deque(run_fast(self.layers, images), maxlen=1).pop()

    def logits_and_features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features are each map's mean. Early maps tell of textures, and late ones shapes."""
        images, features = self.standardise(pixels), []
        outputs = (run_fast if self._may_run_fast(images) else _run_plain)(self.layers, images)
        for layer, output in zip(self.layers, outputs, strict=True):
            if isinstance(layer, nn.ReLU) and output.ndim == 4:
                features.append(output.mean((2, 3)))
        return output, torch.cat(features or [output], dim=1)

    def _may_run_fast(self, images: Tensor) -> bool:
        """Hooks, exporters and any study of a trained net's gradients need the plain layers."""
        inspected = not self.training and torch.is_grad_enabled()
        traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        return images.is_cpu and not (inspected or traced or has_hooks(self.layers))


def _tuned(learning_rate: float, weight_decay: float, augmentation: float) -> TrainingConfig:
    """The searched rate is the weights' relative one. That of biases keeps in proportion."""
    return replace(
        HELDOUT,
        relative_rate=learning_rate,
        learning_rate=HELDOUT.learning_rate * learning_rate / ConvNet.FIRST_TRIAL["learning_rate"],
        weight_decay=weight_decay,
        augmentation=augmentation,
        muon=True,
    )


def _run_plain(layers: nn.Sequential, x: Tensor) -> Iterator[Tensor]:
    for layer in layers:
        yield (x := layer(x))
