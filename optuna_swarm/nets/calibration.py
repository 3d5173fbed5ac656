"""Confidence that is right as often as it says, and that falls for unfamiliar images.

    confidence = familiarity x softmax(logits / temperature)

Familiarity falls from 1 to 0 with the Mahalanobis distance between an image's features and those
of the class that it is given (Lee et al., 2018), each scaled to unit length (Müller and Hein,
2025). Temperature scaling is that of Guo et al. (2017).
"""

import math
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..data import Images
from .base import Classifier
from .datamodule import scoring_batches
from .hardware import choose_device, has_bfloat16, placed

ACCEPTED = 0.95  # of the rightly classified validation images, by the threshold
_REFERENCES = 400  # training images that describe the classes, and at least 8 of each
_NOISE_IMAGES = 8
_AXES = 64  # directions in which the variation within a class is learned
_STEEPNESS = 4.0  # familiarity falls from 0.88 to 0.12 within one standard deviation


class Calibration(nn.Module):
    """Turns a net's logits and features into probabilities. `fit` makes one.

    An image's probabilities sum to its familiarity: the rest is the chance of "none of these".
    ``Calibration(**calibration.state_dict())`` rebuilds it.

    Args:
        means: Each class's mean features, (classes, features).
        axes: The directions in which a class varies, scaled to discount that variation.
        midpoint, std: The log distance at which familiarity is a half, and its scale.
        cutoff: The `threshold`.
    """

    midpoint: Tensor
    std: Tensor
    temperature: Tensor
    cutoff: Tensor

    def __init__(
        self,
        means: Tensor,
        axes: Tensor,
        midpoint: Tensor,
        std: Tensor,
        temperature: Tensor,
        cutoff: Tensor,
    ) -> None:
        super().__init__()
        self.means, self.axes = nn.Buffer(means), nn.Buffer(axes)
        self.midpoint, self.std = nn.Buffer(midpoint), nn.Buffer(std)
        self.temperature, self.cutoff = nn.Buffer(temperature), nn.Buffer(cutoff)

    @classmethod
    def fit(cls, net: Classifier, train: Images, validation: Images, device: str = "auto") -> Self:
        """Calibrate a net that was trained on ``train``, and never on ``validation``."""
        if len(validation) < 2:
            raise ValueError(f"{len(validation)} images cannot calibrate a net. Give 30 or more.")
        self = cls(*_describe_classes(net, train, device), *(torch.ones(()) for _ in range(4)))
        logits, features = _embed(net, validation.pixels, device)
        noise = np.random.default_rng(0).integers(0, 256, (_NOISE_IMAGES, *train.shape), np.uint8)
        self._fit_familiarity(
            self.log_distance(logits, features), self.log_distance(*_embed(net, noise, device))
        )
        right = logits.argmax(dim=1) == torch.tensor(validation.labels)
        self._fit_temperature(logits, features, right)
        confidence = self(logits, features).amax(dim=1)
        self.cutoff = (confidence[right] if right.any() else confidence).quantile(1 - ACCEPTED)
        return self

    @staticmethod
    def work(train: Images, validation: Images, device: str = "auto") -> float:
        """Return how many images `predict` could score in the time that `fit` takes."""
        images = len(_references(train)) + len(validation) + _NOISE_IMAGES
        return images / 2 if has_bfloat16(choose_device(device)) else images

    def moved_to(self, net: Classifier, train: Images, device: str = "auto") -> Self:
        """Return this calibration for a net of the same design, trained again on more images."""
        means, axes = _describe_classes(net, train, device)
        return type(self)(**self.state_dict() | {"means": means, "axes": axes})

    @property
    def threshold(self) -> float:
        """The confidence that 95% of the rightly classified validation images reach."""
        return self.cutoff.item()

    def forward(self, logits: Tensor, features: Tensor) -> Tensor:
        margin = (self.midpoint - self.log_distance(logits, features)) / self.std
        # The floor keeps the order of the classes, and of the images, from rounding to zero.
        familiarity = torch.sigmoid((_STEEPNESS * margin).clamp(min=-60))
        return familiarity.unsqueeze(1) * (logits / self.temperature).softmax(dim=1)

    def log_distance(self, logits: Tensor, features: Tensor) -> Tensor:
        """Return how far each image lies from the class that it is given."""
        offset = functional.normalize(features) - self.means[logits.argmax(dim=1)]
        squared = offset.square().sum(dim=1) - (offset @ self.axes).square().sum(dim=1)
        return squared.clamp(min=1e-12).log() / 2

    def _fit_familiarity(self, familiar: Tensor, noise: Tensor) -> None:
        """Draw the line 2 to 4 standard deviations out: further where the features leave room."""
        usual, self.std = familiar.median(), familiar.std().clamp(min=0.02)
        self.midpoint = usual + (2 / 3 * (noise.median() - usual)).clamp(2 * self.std, 4 * self.std)

    def _fit_temperature(self, logits: Tensor, features: Tensor, right: Tensor) -> None:
        # Platt's targets: a few images that are all right are no proof of certainty.
        targets = (len(right) * right + 1) / (len(right) + 2)
        familiarity = self(logits, features).sum(dim=1)

        def loss(temperature: Tensor) -> float:
            confidence = familiarity * (logits / temperature).softmax(dim=1).amax(dim=1)
            return functional.binary_cross_entropy(confidence.clamp(max=1), targets).item()

        self.temperature = min(torch.logspace(-1.5, 1.5, 121), key=loss).clone()


def _references(train: Images) -> NDArray:
    """Return the rows that describe the classes: as many of each, evenly spaced."""
    each = max(8, _REFERENCES // len(train.classes))
    members = (np.flatnonzero(train.labels == label) for label in range(len(train.classes)))
    return np.concatenate([own[:: math.ceil(len(own) / each) or 1] for own in members])


def _describe_classes(net: Classifier, train: Images, device: str) -> tuple[Tensor, Tensor]:
    """Return the means, and the axes that make distance Mahalanobis's, with a shrunk covariance."""
    sample = train.take(_references(train))
    features = functional.normalize(_embed(net, sample.pixels, device)[1])
    membership = functional.one_hot(torch.tensor(sample.labels), len(train.classes)).float()
    means = membership.T @ features / membership.sum(dim=0).clamp(min=1).unsqueeze(1)
    _, lengths, directions = torch.linalg.svd(features - membership @ means, full_matrices=False)
    variances = lengths.square()
    shrinkage = variances.sum() / features.shape[1] + 1e-9
    return means, (directions.T * (variances / (variances + shrinkage)).sqrt())[
        :, :_AXES
    ].contiguous()


@torch.no_grad()
def _embed(net: Classifier, pixels: NDArray, device: str) -> tuple[Tensor, ...]:
    """Return the logits and the features, on the CPU."""
    with placed(net.eval(), device):
        with torch.autocast(net.device.type, torch.bfloat16, enabled=has_bfloat16(net.device)):
            batches = scoring_batches(pixels, net.device)
            pairs = [net.logits_and_features(batch.to(net.dtype)) for batch in batches]
        return tuple(torch.cat(part).float().cpu() for part in zip(*pairs, strict=True))
