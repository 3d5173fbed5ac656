"""What the sign and Indic CNNs share: a stack of layers, and its training."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional

from ..data import Images
from .base import Budget, Classifier, check_protocol
from .fast import run_fast
from .hardware import training_dtype
from .layers import Layer, Shape, count_operations, plain_layers
from .recipes import HELDOUT, Recipe, augment


class ConvNet(Classifier):
    """A chain of convolution, pooling and dense layers, then a linear output.

    ``layers`` is an ordinary ``nn.Sequential``. Calling the net in evaluation mode runs just that,
    so it exports as it stands; in training mode the same weights go through faster forms.

    Args:
        hidden: The layers before the output, each as (kind, width, kernel).
        shape: The images' (H, W, C).
        n_classes: The number of outputs.
        batch_size: Images a step, for `fit` or for your own DataLoader.
        protocol: "heldout" or "paper"; it chooses the training recipe.
        mean, spread: Pixels enter as ``(pixels - mean) / spread``.
    """

    PAPER_RECIPE: ClassVar[Recipe]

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
        check_protocol(protocol)
        hidden, shape = [list(layer) for layer in hidden], list(shape)  # as JSON returns them
        self.save_hyperparameters()
        self.architecture = [*(Layer(*layer) for layer in hidden), Layer("dense", n_classes)]
        self.shape, self.batch_size = Shape(*shape), batch_size
        self.mean, self.spread = mean, spread
        self.recipe = HELDOUT if protocol == "heldout" else self.PAPER_RECIPE
        self.layers = plain_layers(self.architecture, self.shape, self.recipe)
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
        return (pixels.permute(0, 3, 1, 2).to(self.dtype) - self.mean) / self.spread

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.standardise(pixels)
        return self._run(images, exact=False) if self.training else self.layers(images)

    def scores(self, pixels: Tensor, *, exact: bool) -> Tensor:
        return self._run(self.standardise(pixels), exact=exact)

    def _run(self, images: Tensor, *, exact: bool) -> Tensor:
        device = images.device
        lower = not exact and images.dtype == torch.float32
        dtype = training_dtype(device) if lower else images.dtype
        if device.type == "cpu":
            with torch.autocast("cpu", enabled=False):
                return run_fast(self.layers, images.to(dtype)).to(images.dtype)
        if dtype == images.dtype:
            return self.layers(images)
        # cuDNN has fast forms of its own, and picks among them.
        with torch.autocast(device.type, dtype):
            return self.layers(images.contiguous(memory_format=torch.channels_last)).float()

    def loss(self, pixels: Tensor, labels: Tensor, epochs: float) -> Tensor:
        """Return the training loss of one batch, in a run of ``epochs``."""
        images = self.standardise(pixels)
        if strength := self.recipe.distortion(epochs):
            images = augment(images, strength)
        scores = self._run(images, exact=False)
        return functional.cross_entropy(scores, labels, label_smoothing=self.recipe.label_smoothing)

    def learn(self, pixels: Tensor, labels: Tensor, budget: Budget) -> Iterator[float]:
        self.reset_parameters()
        optimizer = torch.optim.AdamW(self.recipe.groups(self.layers), fused=True)
        peaks = [group["lr"] for group in optimizer.param_groups]
        # Even batches: a last one of a few images would upset the batch statistics.
        steps = math.ceil(len(labels) / self.batch_size)
        for epoch in range(budget.epochs):
            losses = []
            order = torch.randperm(len(labels), device=self.device)
            for step, batch in enumerate(order.tensor_split(steps)):
                rate = self.recipe.rate(budget.spent(epoch + step / steps))
                for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                    group["lr"] = peak * rate
                loss = self.loss(pixels[batch], labels[batch], budget.epochs)
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                losses.append(loss.detach())
                if budget.spent(epoch + (step + 1) / steps) >= 1:
                    break
            yield torch.stack(losses).mean().item()
            if budget.spent(epoch + 1) >= 1:
                return

    def training_step(self, batch: tuple[Tensor, Tensor], *_: int) -> Tensor:
        epochs = self.trainer.max_epochs or -1
        return self.loss(*batch, epochs if epochs > 0 else math.inf)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Lightning refuses to clip the gradients of a fused optimiser under mixed precision.
        fused = not self.trainer.gradient_clip_val
        optimizer = torch.optim.AdamW(self.recipe.groups(self.layers), fused=fused)
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < math.inf:
            return optimizer
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: self.recipe.rate(step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
