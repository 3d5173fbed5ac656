"""Train the winner in full, test it once, and save it."""

import io
import math
import time
import timeit
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import FixedTrial, FrozenTrial

from ..analysis import attrs
from ..data import Images, folds
from ..nets import Classifier, ModularNet, fit, predict
from ..nets.modular import accuracies
from .budget import clock_sets_epochs, final_epochs, share_of
from .folder import MODEL, TESTED, Folder, write_atomically
from .model import Model, write_csv
from .objective import Objective, OwnerOnlyObjective
from .options import Options
from .progress import Display
from .protocols import Division, sample
from .results import judge, nearest_neighbour

TIMED_IMAGES = 256
BASELINE_IMAGES = 2000  # the most test images that nearest neighbour is scored on
BASELINE_PAIRS_A_SECOND = 500_000  # of timeout; comparing them takes about 1% of it


@dataclass(frozen=True)
class Final:
    """The last stage of a run, for the ``winner`` that ``objective`` found."""

    options: Options
    images: Division
    objective: Objective
    winner: FrozenTrial
    display: Display

    def basis(self) -> dict[str, Any]:
        """All that could make this stage end differently in a later run of the same study."""
        asked = {name: getattr(self.options, name) for name in ("final_epochs", "folds", "timeout")}
        test = self.images.test.fingerprint() if self.images.test else None
        return asked | {"trial": self.winner.number, "params": self.winner.params, "test": test}

    def run(self, folder: Folder) -> dict[str, Any]:
        """Write the model and its answers, and return the fields of `Result` that follow."""
        replay = FixedTrial(self.winner.params, self.winner.number)
        train, test = self.images.train, self.images.test
        if isinstance(self.objective, OwnerOnlyObjective):
            train, test = self.objective.divide(replay)
        assert test is not None
        baseline = self._baseline(train, test)
        net = self.objective.build(replay)
        end = self._training_ends(net, test)
        epochs, first_end = self._epochs(end), share_of(end, 1 + (self.options.folds or 0))
        hurried = self._train(net, train, epochs, "the winner", first_end)
        chances = predict(net, test.pixels, self.options.device)
        folder.set_results_aside()
        Model(net, train.classes, self.images.preprocessing).save(folder.path / MODEL)
        write_atomically(folder.path / TESTED, _answers(test, chances))
        return judge(test, chances.argmax(axis=1)) | {
            "baseline": baseline,
            **self._owner_only(net, test),
            "cross_validation": self._cross_validate(net, epochs, end),
            "final_epochs": epochs,
            "hurried": hurried,
            "basis": self.basis(),
        }

    def _baseline(self, train: Images, test: Images) -> dict[str, Any]:
        affordable = (self.options.timeout or math.inf) * BASELINE_PAIRS_A_SECOND / len(train)
        count = int(min(BASELINE_IMAGES, max(100, affordable)))
        return nearest_neighbour(train, sample(test, count, seed=0))

    @property
    def _least_seconds(self) -> float:
        """Better late than worthless: the winner always trains for as long as its trial did."""
        return self.winner.user_attrs.get(attrs.SECONDS, 0.0)

    def _training_ends(self, net: Classifier, test: Images) -> float:
        """The `time.time()` that leaves enough to test and to close, as timed on a few images."""
        clock, few = self.objective.clock, test.pixels[:TIMED_IMAGES]
        if math.isinf(clock.end):
            return math.inf
        timings = timeit.repeat(lambda: predict(net, few, self.options.device), number=1, repeat=2)
        return clock.end - clock.closing - 1.2 * min(timings) * len(test) / len(few)

    def _epochs(self, end: float) -> int:
        """Augmentation grows with the epochs, so do not promise many more than the clock allows."""
        clock, options = self.objective.clock, self.options
        planned = final_epochs(options, len(self.images.train), self.objective.epochs)
        if not clock_sets_epochs(options):
            return planned
        needed = clock.seconds_for(clock.final_work, self.winner) / options.workers
        left = max(end - time.time(), self._least_seconds)
        return min(planned, math.ceil(1.2 * planned * left / needed)) if needed else planned

    def _train(
        self, net: Classifier, images: Images, epochs: int, what: str, deadline: float | None
    ) -> bool:
        """Train from fresh weights. True if the deadline shortened the schedule."""
        clock, options = self.objective.clock, self.options
        expected = clock.seconds_for(epochs * len(images), self.winner)
        if deadline is not None:
            deadline = max(deadline, time.time() + self._least_seconds)
            expected = min(expected, deadline - time.time())
        with self.display.waiting(f"Training {what} to epoch {epochs}", expected):
            fit(
                net,
                images,
                epochs=epochs,
                device=options.device,
                deadline=deadline,
                seed=options.seed,
            )
        return deadline is not None and time.time() >= deadline

    def _cross_validate(
        self, net: Classifier, epochs: int, end: float
    ) -> dict[str, list[float]] | None:
        if not (count := self.options.folds):
            return None
        scores: dict[str, list[float]] = {}
        for done, (train, held) in enumerate(
            folds(self.images.train, count, seed=self.options.seed)
        ):
            self._train(
                net, train, epochs, f"fold {done + 1} of {count}", share_of(end, count - done)
            )
            right = predict(net, held.pixels, self.options.device).argmax(axis=1) == held.labels
            for kind, score in {"accuracy": right.mean(), **self._owner_only(net, held)}.items():
                scores.setdefault(kind, []).append(float(score))
        return scores

    def _owner_only(self, net: Classifier, images: Images) -> dict[str, float]:
        if isinstance(net, ModularNet) and self.options.paper:
            return {"owner_only_accuracy": accuracies(net, images, self.options.device).owner_only}
        return {}


def _answers(test: Images, chances: np.ndarray) -> bytes:
    classes, text = np.array(test.classes), io.StringIO()
    columns = test.names, classes[test.labels], classes[chances.argmax(1)], chances.max(1)
    write_csv(text, ["image", "label", "predicted", "confidence"], zip(*columns, strict=True))
    return text.getvalue().encode()
