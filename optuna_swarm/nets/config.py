"""How a net is optimised and regularised."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of `Classifier`'s training, which uses AdamW unless ``muon`` is set.

    Attributes:
        learning_rate: The peak rate.
        relative_rate: If set, each layer's weights take this multiple of their initial standard
            deviation as their rate, and ``learning_rate`` is left to biases and scales.
        muon: Train the convolutions with Muon, at twice the rate, unless they read the pixels.
        one_cycle: Raise the rate for a fifth of the training, and then lower it to zero.
        augmentation: The strength of the random warps and changes of light. 1 is moderate.
        balanced: Learn to answer as if all classes were equally common.
    """

    learning_rate: float = 0.003
    relative_rate: float | None = None
    betas: tuple[float, float] = (0.9, 0.999)
    one_cycle: bool = True
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    augmentation: float = 0.0
    balanced: bool = True
    muon: bool = False

    def groups(self, parameters: Iterable[Tensor]) -> list[dict[str, Any]]:
        """Return AdamW's parameter groups, each with its peak learning rate."""
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        vectors = [parameter for parameter in trained if parameter.ndim < 2]
        return [
            {"params": vectors, "lr": self.learning_rate, "weight_decay": 0.0},
            *(self._group(weight) for weight in trained if weight.ndim >= 2),
        ]

    def _group(self, weight: Tensor) -> dict[str, Any]:
        group = {"params": [weight], "lr": self._peak(weight), "weight_decay": self.weight_decay}
        if self.muon and weight.ndim == 4 and weight.shape[1] > 3:
            return group | {"lr": 2 * self._peak(weight), "muon": True}
        return group

    def _peak(self, weight: Tensor) -> float:
        if self.relative_rate is None:
            return self.learning_rate
        # Adam moves every weight by about the rate, so no one rate suits narrow and wide layers.
        fans = weight.numel() / weight.shape[0] + weight.numel() / weight.shape[1]
        return self.relative_rate * math.sqrt(2 / fans)

    def schedule(self, progress: float) -> float:
        """Return the share of the peak rate to use when ``progress`` runs from 0 to 1."""
        if not self.one_cycle:
            return 1.0
        return max(0.0, min(0.1 + 0.9 * progress / 0.2, (1 - progress) / 0.8))

    def augmentation_for(self, epochs: float) -> float:
        """Return the strength for a run of ``epochs``: images that are seen once need little."""
        return self.augmentation * min(1.0, math.log2(1 + epochs) / 4)


HELDOUT = TrainingConfig(
    learning_rate=0.03,
    relative_rate=0.25,
    betas=(0.8, 0.99),
    weight_decay=0.1,
    label_smoothing=0.1,
    augmentation=1.0,
)
PAPER = TrainingConfig(learning_rate=0.001, one_cycle=False, balanced=False)  # plain Adam
