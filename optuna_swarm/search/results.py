"""What a search found: the content of result.json."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from .scores import Scores, accuracy_text, table_text

FORMAT = 2
DENSE_CLASSES = 100  # above these, the confusion matrix is stored by its cells alone
POOR_RECALL = 0.5
# What grows with the classes or holds images. A MySQL attr has room for 65,535 bytes.
_LARGE = ("classes", "recall", "confusion", "confusion_cells", "misread")


@dataclass(frozen=True)
class Result:
    """A search's winner and its scores. Accuracies are fractions; intervals are Wilson's, at 95%.

    Attributes:
        trial, trials: The winner's number, and how many trials ran to an outcome.
        validation_accuracy: The winner's score in the search, before its full training.
        validation_balanced_accuracy: The same as a mean of the classes' recalls, by which the
            default protocol ranks trials.
        note: What a reader of a paper protocol's figures should know.
        test_accuracy: The saved model's. None, like all after it, if ``final`` was False.
        balanced_accuracy, recall: On the test images: the mean recall, and each class's.
        test_copies: How many images were left out of training as copies of test images.
        baseline: Nearest neighbour's ``accuracy`` and ``interval`` on that many test ``images``.
        owner_only_accuracy: The modular paper's score on the test images.
        cross_validation: Under each kind of accuracy, its value in each fold.
        hurried: Whether the timeout shortened the final training.
        threshold: The confidence below which ``predict --reject`` gives no label.
        advice: What to try, if the result is poor.
        confusion_cells: `confusion`'s counts that are not 0, each [true, predicted, images].
        basis: What the model and its scores depend on. While that stays, neither is made again.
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
    validation_balanced_accuracy: float | None = None
    note: str | None = None
    test_accuracy: float | None = None
    test_interval: list[float] | None = None
    test_images: int | None = None
    balanced_accuracy: float | None = None
    test_copies: int | None = None
    baseline: dict[str, Any] | None = None
    owner_only_accuracy: float | None = None
    cross_validation: dict[str, list[float]] | None = None
    final_epochs: int | None = None
    hurried: bool | None = None
    threshold: float | None = None
    advice: str | None = None
    basis: dict[str, Any] | None = field(default=None, repr=False)
    classes: list[str] | None = field(default=None, repr=False)
    recall: dict[str, float] | None = field(default=None, repr=False)
    confusion_cells: list[list[int]] | None = field(default=None, repr=False)
    misread: list[dict[str, str]] | None = field(default=None, repr=False)

    @property
    def confusion(self) -> list[list[int]] | None:
        """Counts of test images: a row for each true class, and a column for each answer."""
        if not (self.classes and self.confusion_cells):
            return None
        matrix = np.zeros((len(self.classes),) * 2, int)
        true, predicted, counts = np.transpose(self.confusion_cells)
        matrix[true, predicted] = counts
        return matrix.tolist()

    def to_json(self) -> dict[str, Any]:
        dense = self.confusion if len(self.classes or ()) <= DENSE_CLASSES else None
        content = {"format": FORMAT} | vars(self) | {"confusion": dense}
        return {key: value for key, value in content.items() if value is not None}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        if "confusion" in content and "confusion_cells" not in content:  # format 1
            matrix = np.array(content["confusion"])
            cells = np.column_stack([*matrix.nonzero(), matrix[matrix > 0]]).tolist()
            content = content | score_fields(Scores(content["classes"], cells))
        return cls(**{f.name: content[f.name] for f in fields(cls) if f.name in content})

    def to_attr(self) -> dict[str, Any]:
        """The part that is stored in the study."""
        small = {key: value for key, value in self.to_json().items() if key not in _LARGE}
        return small | {"remarks": self.remarks()}

    def remarks(self) -> list[str]:
        remarks = []
        if self.test_copies:
            remarks.append(f"Copies of test images, left out of training: {self.test_copies:,}.")
        poor = sorted((v, k) for k, v in (self.recall or {}).items() if v < POOR_RECALL)
        if poor:
            shown = ", ".join(f"{name[:40]} ({recall:.0%})" for recall, name in poor[:5])
            more = f", and {len(poor) - 5:,} more" if len(poor) > 5 else ""
            remarks.append(f"Classes that are mostly misread, with their recall: {shown}{more}.")
        return [*remarks, self.advice] if self.advice else remarks

    def __str__(self) -> str:
        validation = f"{self.validation_accuracy:.2%} in the search"
        if self.validation_balanced_accuracy is not None:
            validation += f" (balanced: {self.validation_balanced_accuracy:.2%})"
        rows = {
            "Winner": f"trial {self.trial}, chosen from {self.trials}: {self.architecture}",
            "Validation accuracy": validation,
        }
        if self.test_accuracy is not None and self.test_interval and self.baseline:
            test = self.test_accuracy, self.test_interval, self.test_images
            rows["Test accuracy"] = accuracy_text(*test)
            rows["Balanced accuracy"] = f"{self.balanced_accuracy:.2%}"
            rows["Nearest neighbour"] = accuracy_text(**self.baseline)
        if self.owner_only_accuracy is not None:
            rows["Owner-only score"] = f"{self.owner_only_accuracy:.2%}"
        for kind, scores in (self.cross_validation or {}).items():
            spread = f"{np.mean(scores):.2%} ± {np.std(scores, ddof=1):.2%}"
            rows[f"{len(scores)}-fold {kind.split('_')[0]}"] = spread
        hurried = "The timeout shortened the final training." if self.hurried else None
        return "\n".join(filter(None, [table_text(rows), self.note, hurried, *self.remarks()]))


def score_fields(scores: Scores) -> dict[str, Any]:
    """Return the fields of `Result` that the scores on the test images fill."""
    return {
        "test_accuracy": scores.accuracy,
        "test_interval": scores.interval,
        "test_images": scores.images,
        "balanced_accuracy": scores.balanced_accuracy,
        "classes": list(scores.classes),
        "recall": scores.recall,
        "confusion_cells": scores.counts,
    }
