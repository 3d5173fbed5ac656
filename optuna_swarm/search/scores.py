"""How well a model's answers match the labels, and a baseline to hold that against."""

import base64
import io
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import binomtest

from ..data import Images

MISREAD_SHOWN = 24
COMPARED_VALUES = 2**14  # of an image; nearest neighbour skips pixels of larger ones
BLOCK_VALUES = 2**22  # of training images, compared at a time


@dataclass(frozen=True)
class Scores:
    """A model's answers on labelled images, counted.

    Attributes:
        counts: The confusion matrix's cells that are not 0, each [true, predicted, images].
    """

    classes: Sequence[str]
    counts: Sequence[Sequence[int]]

    @classmethod
    def of(cls, images: Images, guesses: NDArray[np.intp]) -> Self:
        cells = Counter(zip(images.labels.tolist(), guesses.tolist(), strict=True))
        return cls(images.classes, sorted([*cell, count] for cell, count in cells.items()))

    @property
    def images(self) -> int:
        return sum(count for *_, count in self.counts)

    @property
    def accuracy(self) -> float:
        return sum(count for true, guess, count in self.counts if true == guess) / self.images

    @property
    def interval(self) -> list[float]:
        """The accuracy's 95% interval, Wilson's."""
        return wilson(round(self.accuracy * self.images), self.images)

    @property
    def recall(self) -> dict[str, float]:
        """The share of each class's images that were read rightly, if it has any."""
        totals, right = Counter[int](), Counter[int]()
        for true, guess, count in self.counts:
            totals[true] += count
            right[true] += count * (true == guess)
        return {self.classes[label]: right[label] / total for label, total in totals.items()}

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the recalls, in which a rare class counts as much as a common one."""
        return fmean(self.recall.values())

    def __str__(self) -> str:
        rows = {
            "Accuracy": accuracy_text(self.accuracy, self.interval, self.images),
            "Balanced accuracy": f"{self.balanced_accuracy:.2%}",
        }
        recalls = (f"{share:>8.2%}  {name}" for name, share in self.recall.items())
        return "\n".join([table_text(rows), "", "  Recall  Class", *recalls])


def misread(test: Images, guesses: NDArray[np.intp]) -> list[dict[str, str]]:
    """Describe some of the images that were read wrongly, each with a thumbnail."""
    wrong = np.flatnonzero(guesses != test.labels)
    # Spread out, since test images are often sorted by class.
    shown = wrong[np.linspace(0, len(wrong) - 1, min(len(wrong), MISREAD_SHOWN)).astype(int)]
    return [
        {
            "name": str(test.names[at]),
            "label": test.classes[test.labels[at]],
            "predicted": test.classes[guesses[at]],
            "png": _thumbnail(test.pixels[at]),
        }
        for at in shown
    ]


def nearest_neighbour(train: Images, test: Images) -> dict[str, Any]:
    """Score the label of the nearest training image, by Euclidean distance between pixels."""
    queries = _rows(test.pixels)
    nearest, guesses = np.full(len(test), np.inf), np.zeros(len(test), int)
    block = BLOCK_VALUES // max(queries.shape)
    for start in range(0, len(train), block):
        known = _rows(train.pixels[start : start + block])
        distances = np.square(known).sum(axis=1) - 2 * queries @ known.T  # less a constant a query
        closer = distances.min(axis=1) < nearest
        nearest[closer] = distances.min(axis=1)[closer]
        guesses[closer] = train.labels[start + distances.argmin(axis=1)][closer]
    scores = Scores.of(test, guesses)
    return {"accuracy": scores.accuracy, "interval": scores.interval, "images": scores.images}


def wilson(right: int, total: int) -> list[float]:
    """Return the 95% interval of an accuracy, as [low, high]."""
    return list(map(float, binomtest(right, total).proportion_ci(method="wilson")))


def accuracy_text(accuracy: float, interval: Sequence[float], images: int | None) -> str:
    low, high = interval
    return f"{accuracy:.2%} on {images:,} images (95% interval {low:.2%} to {high:.2%})"


def table_text(rows: dict[str, str]) -> str:
    return "\n".join(f"{name:<21}{text}" for name, text in rows.items())


def _rows(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    step = math.ceil(math.sqrt(pixels[0].size / COMPARED_VALUES))
    return pixels[:, ::step, ::step].reshape(len(pixels), -1).astype(np.float32) - 128


def _thumbnail(pixels: NDArray[np.uint8]) -> str:
    image, file = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), io.BytesIO()
    image.thumbnail((48, 48))
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
