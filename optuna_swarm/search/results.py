"""What a search found, and how the test images are scored."""

import base64
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import binomtest

from ..data import Images

FORMAT = 1
MISREAD_SHOWN = 24


@dataclass(frozen=True)
class Result:
    """The content of ``result.json``. Accuracies are fractions; intervals are Wilson's, at 95%.

    Attributes:
        trial, trials: The winner's number, and how many trials ran to an outcome.
        validation_accuracy: The winner's score in the search, before its full training.
        test_accuracy: The saved model's. None, like all after it, if ``final`` was False.
        baseline: Nearest neighbour's ``accuracy`` and ``interval`` on that many test ``images``.
        owner_only_accuracy: The modular paper's score on the test images.
        cross_validation: Under each kind of accuracy, its value in each fold.
        hurried: Whether the timeout shortened the final training.
        confusion: Counts of test images: a row for each true class, a column for each answer.
        note: What a reader of a paper protocol's figures should know.
        basis: What the final training depended on. While that stays, it is not repeated.
    """

    recipe: str
    protocol: str
    study: str
    out: str
    dashboard: str
    trial: int
    trials: int
    params: dict[str, Any]
    architecture: str
    size: int
    validation_accuracy: float
    note: str | None = None
    test_accuracy: float | None = None
    test_interval: list[float] | None = None
    test_images: int | None = None
    baseline: dict[str, Any] | None = None
    owner_only_accuracy: float | None = None
    cross_validation: dict[str, list[float]] | None = None
    final_epochs: int | None = None
    hurried: bool | None = None
    classes: list[str] | None = None
    confusion: list[list[int]] | None = field(default=None, repr=False)
    misread: list[dict[str, str]] | None = field(default=None, repr=False)
    basis: dict[str, Any] | None = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | {k: v for k, v in asdict(self).items() if v is not None}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(**{f.name: content[f.name] for f in fields(cls) if f.name in content})

    def __str__(self) -> str:
        rows = {
            "Winner": f"trial {self.trial}, the best of {self.trials}: {self.architecture}",
            "Validation accuracy": f"{self.validation_accuracy:.2%} in the search",
        }
        if self.test_accuracy is not None and self.test_interval and self.baseline:
            rows["Test accuracy"] = _figure(
                self.test_accuracy, self.test_interval, self.test_images
            )
            rows["Nearest neighbour"] = _figure(**self.baseline)
        if self.owner_only_accuracy is not None:
            rows["Owner-only score"] = f"{self.owner_only_accuracy:.2%}"
        for kind, scores in (self.cross_validation or {}).items():
            spread = f"{np.mean(scores):.2%} ± {np.std(scores, ddof=1):.2%}"
            rows[f"{len(scores)}-fold {kind.split('_')[0]}"] = spread
        lines = [f"{name:<21}{text}" for name, text in rows.items()]
        remarks = [self.note, self.hurried and "The timeout shortened the final training."]
        return "\n".join([*lines, *(remark for remark in remarks if remark)])


def judge(test: Images, guesses: NDArray[np.intp]) -> dict[str, Any]:
    """Return the fields of `Result` that describe a model's ``guesses`` on the test images."""
    confusion = np.zeros((len(test.classes),) * 2, int)
    np.add.at(confusion, (test.labels, guesses), 1)
    wrong = np.flatnonzero(guesses != test.labels)
    # Spread out, since test images are often sorted by class.
    shown = wrong[np.linspace(0, len(wrong) - 1, min(len(wrong), MISREAD_SHOWN)).astype(int)]
    return {
        "test_accuracy": float(np.mean(guesses == test.labels)),
        "test_interval": wilson(len(test) - len(wrong), len(test)),
        "test_images": len(test),
        "classes": list(test.classes),
        "confusion": confusion.tolist(),
        "misread": [
            {
                "name": str(test.names[at]),
                "label": test.classes[test.labels[at]],
                "predicted": test.classes[guesses[at]],
                "png": _thumbnail(test.pixels[at]),
            }
            for at in shown
        ],
    }


def nearest_neighbour(train: Images, test: Images) -> dict[str, Any]:
    """Score the label of the nearest training image, by Euclidean distance between pixels."""
    queries = _rows(test.pixels)
    nearest, guesses = np.full(len(test), np.inf), np.zeros(len(test), int)
    for start in range(0, len(train), 4096):
        known = _rows(train.pixels[start : start + 4096])
        distances = np.square(known).sum(axis=1) - 2 * queries @ known.T  # less a constant a query
        closer = distances.min(axis=1) < nearest
        nearest[closer] = distances.min(axis=1)[closer]
        guesses[closer] = train.labels[start + distances.argmin(axis=1)][closer]
    right = int(np.sum(guesses == test.labels))
    return {
        "accuracy": right / len(test),
        "interval": wilson(right, len(test)),
        "images": len(test),
    }


def wilson(right: int, total: int) -> list[float]:
    """Return the 95% interval of an accuracy, as [low, high]."""
    return list(map(float, binomtest(right, total).proportion_ci(method="wilson")))


def _figure(accuracy: float, interval: Sequence[float], images: int | None) -> str:
    return (
        f"{accuracy:.2%} on {images:,} images (95% interval {interval[0]:.2%} to {interval[1]:.2%})"
    )


def _rows(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    return pixels.reshape(len(pixels), -1).astype(np.float32) - 128


def _thumbnail(pixels: NDArray[np.uint8]) -> str:
    image, file = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), io.BytesIO()
    image.thumbnail((48, 48))
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
