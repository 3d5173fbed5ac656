"""What the sign and Indic CNNs share: a stack of layers, and its training."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from ..data import Images
from .base import PROTOCOLS, Classifier, check_choice
from .config import HELDOUT, PAPER
from .cpu import run_fast
from .layers import Layer, LayerStyle, Shape, count_operations, plain_layers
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
    """

    PAPER_STYLE: ClassVar[LayerStyle]

    def __init__(
        self,
        hidden: Sequence[Sequence[Any]],
        shape: Sequence[int],
        n_classes: int,
        batch_size: int,
        protocol: str = "heldout",
        mean: float = 0.0,
        spread: float = 255.0,
    ) -> None:
        super().__init__()
        check_choice("protocol", protocol, PROTOCOLS)
        hidden, shape = [list(layer) for layer in hidden], list(shape)  # as JSON returns them
        self.save_hyperparameters()
        self.architecture = [*(Layer(*layer) for layer in hidden), Layer("dense", n_classes)]
        self.shape, self.batch_size = Shape(*shape), batch_size
        self.pixel_mean, self.pixel_std = mean, spread
        self.as_published = protocol == "paper"
        self.config = PAPER if self.as_published else HELDOUT
        style = self.PAPER_STYLE if self.as_published else HELDOUT_STYLE
        self.layers = plain_layers(self.architecture, self.shape, style)
        self.reset_parameters()

    @classmethod
    def for_images(
        cls, hidden: Sequence[Layer], images: Images, *, batch_size: int, protocol: str = "heldout"
    ) -> Self:
        """Build a net of ``hidden`` layers that suits the training ``images``."""
        mean, spread = 0.0, 255.0
        if protocol == "heldout":
            sample = images.pixels[:: len(images) // 500 + 1]
            mean, spread = float(sample.mean()), max(float(sample.std()), 1.0)
        return cls(hidden, images.shape, len(images.classes), batch_size, protocol, mean, spread)

    def describe(self) -> str:
        return " > ".join(map(str, self.architecture))

    @property
    def operations(self) -> int:
        return count_operations(self.architecture, self.shape)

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

    def standardise(self, pixels: Tensor) -> Tensor:
        """Turn (N, H, W, C) pixels into the (N, C, H, W) input of ``layers``."""
        if pixels.shape[1:] != self.shape:
            raise ValueError(
                f"The pixels are shaped {tuple(pixels.shape)}, but this net takes "
                f"(N, H, W, C) = (N, {', '.join(map(str, self.shape))})."
            )
        return (pixels.permute(0, 3, 1, 2).to(self.dtype) - self.pixel_mean) / self.pixel_std

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.standardise(pixels)
        if not self._may_run_fast(images):
            return self.layers(images)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else self.dtype
        with torch.autocast("cpu", enabled=False):
            return run_fast(self.layers, images.to(dtype))

    def _may_run_fast(self, images: Tensor) -> bool:
        """Hooks, exporters and any study of a trained net's gradients need the plain layers."""
        inspected = not self.training and torch.is_grad_enabled()
        traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        return images.is_cpu and not (inspected or traced or has_hooks(self.layers))
