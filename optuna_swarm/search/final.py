"""The last stage of a search: train the winner in full, calibrate it, and test it once."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from optuna.trial import FixedTrial, FrozenTrial

from ..data import Dataset, Images, folds
from ..nets import Calibration, Classifier, predict
from .model import Model
from .objective import Objective
from .progress import Display
from .protocols import FinalImages, sample
from .results import score_fields
from .scores import Scores, misread, nearest_neighbour
from .text import EXCEL_UTF8, csv_text

POOR = 0.9  # a balanced accuracy below which the recipe's advice is given
TIMED_VALUES = 2**20  # of the images that the speed of scoring is measured on


@dataclass
class Final:
    """Trains and tests the ``winner`` that ``objective`` found, in ``n_folds`` too if given."""

    objective: Objective
    data: Dataset
    winner: FrozenTrial
    n_folds: int | None
    display: Display

    def train(self) -> tuple[Model, dict[str, Any]]:
        """Return the winner's model, and the fields of `Result` that describe its training."""
        images, net, calibration = self._images, self._new_net(), None
        later = 1 + (self.n_folds or 0)
        if images.trains_twice and images.calibration:
            # If time is short, this net gets a third of what the winner does.
            self._fit(net, images.calibration[0], "a net for calibration", 3 * later + 1)
            calibration = Calibration.fit(net, *images.calibration, device=self.objective.device)
        hurried = self._fit(net, images.train, "the winner", later)
        if calibration:
            calibration = calibration.moved_to(net, images.train, device=self.objective.device)
        elif images.calibration:
            calibration = Calibration.fit(net, *images.calibration, device=self.objective.device)
        model = Model(net, images.train.classes, self.data.preprocessing, calibration)
        return model, {"final_epochs": self._epochs, "hurried": hurried}

    def test(self, model: Model) -> tuple[dict[str, Any], bytes]:
        """Return the fields of `Result` that describe the model's scores, and test.csv."""
        test, recipe = self._images.test, self.objective.recipe
        probabilities = model.probabilities(test.pixels, self.objective.device)
        guesses = probabilities.argmax(axis=1)
        scores = Scores.of(test, guesses)
        fields = score_fields(scores) | model.net.extra_scores(probabilities, test.labels)
        fields |= {
            "misread": misread(test, guesses),
            "baseline": self._baseline,
            "test_copies": self._images.test_copies,
            "threshold": model.threshold,
            "advice": recipe.advice if scores.balanced_accuracy < POOR else None,
        }
        if self.n_folds:
            fields["cross_validation"] = self._cross_validate(self.n_folds)
        labels, answers = ([test.classes[at] for at in row] for row in (test.labels, guesses))
        rows = zip(test.names, labels, answers, probabilities.max(axis=1), strict=True)
        table = csv_text(["image", "label", "predicted", "confidence"], rows)
        return fields, table.encode(EXCEL_UTF8)

    @cached_property
    def _images(self) -> FinalImages:
        objective = self.objective
        protocol = objective.recipe.protocol
        return protocol.final_images(self.data, objective.validation, self._replay, objective.seed)

    @property
    def _replay(self) -> FixedTrial:
        return FixedTrial(self.winner.params, self.winner.number)

    def _new_net(self) -> Classifier:
        return self.objective.build(self._replay)

    @cached_property
    def _baseline(self) -> dict[str, Any]:
        train, test = self._images.train, self._images.test
        count = self.objective.schedule.baseline_images(train.pixels.size)
        return nearest_neighbour(train, sample(test, count, seed=0))

    @cached_property
    def _end(self) -> float:
        """When all training must end. The baseline comes first, as its time is hard to foresee."""
        images, net, _ = self._images, self._new_net(), self._baseline
        few = images.test.pixels[: min(256, TIMED_VALUES // images.test.pixels[0].size + 1)]
        device, pair = self.objective.device, images.calibration
        scored = len(images.test) + (Calibration.work(*pair, device) if pair else 0)
        return self.objective.schedule.training_ends(
            lambda: predict(net, few, device), scored / len(few)
        )

    @cached_property
    def _epochs(self) -> int:
        work = len(self._images.train) * ((self.n_folds or 1) + self._images.trains_twice / 3)
        return self.objective.schedule.winner_epochs(self.winner, self._end, work)

    def _fit(self, net: Classifier, images: Images, what: str, share_with: int) -> bool:
        """Train from fresh weights. True if the deadline shortened the training."""
        schedule, epochs = self.objective.schedule, self._epochs
        deadline = schedule.winner_deadline(self.winner, self._end, share_with)
        expected = schedule.seconds_for(epochs * len(images), self.winner)
        seconds = min(expected, deadline - time.time())
        with self.display.waiting(f"Training {what} to epoch {epochs}", seconds):
            self.objective.fit(net, images, epochs=epochs, deadline=deadline)
        return time.time() >= deadline

    def _cross_validate(self, count: int) -> dict[str, list[float]]:
        """Fold the images that the winner trained on, as the modular paper does."""
        net, results = self._new_net(), dict[str, list[float]]()
        pairs = folds(self._images.train, count, seed=self.objective.seed)
        for done, (train, held) in enumerate(pairs):
            self._fit(net, train, f"fold {done + 1} of {count}", count - done)
            probabilities = predict(net, held.pixels, self.objective.device)
            scores = {"accuracy": Scores.of(held, probabilities.argmax(axis=1)).accuracy}
            for kind, score in (scores | net.extra_scores(probabilities, held.labels)).items():
                results.setdefault(kind, []).append(score)
        return results
