"""Trainer callbacks that record a `Classifier`'s progress, prune it, and end it on time."""

import math
import signal
import threading
import time
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from optuna import TrialPruned
from optuna.trial import BaseTrial

from ..choices import check_choice

METRICS = ("accuracy", "balanced_accuracy")


class Curves(Callback):
    """Record each epoch's mean "loss" and validation "accuracy", and stop if training diverges.

    ``latest`` holds the last validation's "accuracy" and "balanced_accuracy", the mean recall.
    """

    def __init__(self) -> None:
        self.values: dict[str, list[float]] = {"loss": []}
        self.latest = dict.fromkeys(METRICS, math.nan)
        self._losses: list[torch.Tensor] = []
        self._answers: list[torch.Tensor] = []

    def on_train_batch_end(self, trainer: Trainer, net: Any, outputs: Any, *_: Any) -> None:
        if outputs:
            self._losses.append(outputs["loss"])

    def on_validation_batch_end(
        self, trainer: Trainer, net: Any, outputs: Any, batch: Any, index: int, loader: int = 0
    ) -> None:
        if not trainer.sanity_checking:
            self._answers.append(torch.stack([outputs, batch[1]]))

    def on_train_epoch_end(self, trainer: Trainer, net: Any) -> None:
        loss, self._losses = torch.stack(self._losses).mean().item(), []
        if not math.isfinite(loss):
            epoch = trainer.current_epoch + 1
            raise FloatingPointError(f"Training diverged: the loss is {loss} in epoch {epoch}.")
        self.values["loss"].append(loss)
        if self._answers:
            (predicted, labels), self._answers = torch.cat(self._answers, 1).numpy(force=True), []
            hits = predicted == labels
            recalls = [hits[labels == label].mean() for label in np.unique(labels)]
            self.latest = dict(
                zip(METRICS, map(float, [hits.mean(), np.mean(recalls)]), strict=True)
            )
            self.values.setdefault("accuracy", []).append(self.latest["accuracy"])
            self.on_scored(trainer)

    def on_scored(self, trainer: Trainer) -> None:
        """Called when ``latest`` is new."""


class Pruning(Curves):
    """Also report ``metric`` to ``trial`` after each epoch, and raise TrialPruned if it says so."""

    def __init__(self, trial: BaseTrial, metric: str = "accuracy") -> None:
        super().__init__()
        check_choice("metric", metric, METRICS)
        self.trial, self.metric = trial, metric

    def on_scored(self, trainer: Trainer) -> None:
        score, epoch = self.latest[self.metric], trainer.current_epoch + 1
        self.trial.report(score, epoch)
        # Pruning after the last epoch would save nothing and lose a result.
        if epoch != trainer.max_epochs and not trainer.should_stop and self.trial.should_prune():
            raise TrialPruned(f"Pruned after epoch {epoch}, at {score:.2%}.")


class Deadline(Callback):
    """Compress the learning rate's schedule so that training ends by ``end``, a ``time.time()``."""

    def __init__(self, end: float) -> None:
        self.end = end
        self._start = self._validation_start = self._validation_seconds = 0.0

    def spent(self) -> float:
        """Return the share of the time that is used up, keeping enough for a last validation."""
        allowed = self.end - self._validation_seconds - self._start
        share = (time.time() - self._start) / allowed if allowed > 0 else math.inf
        # The clock starts a little behind, so a deadline that is not pressing changes nothing.
        return 1.05 * share - 0.05

    def on_train_start(self, trainer: Trainer, net: Any) -> None:
        self._start, net.time_spent = time.time(), self.spent

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop |= self.spent() >= 1

    def on_validation_start(self, trainer: Trainer, net: Any) -> None:
        self._validation_start = time.time()

    def on_validation_end(self, trainer: Trainer, net: Any) -> None:
        self._validation_seconds = time.time() - self._validation_start
        trainer.should_stop |= not trainer.sanity_checking and self.spent() >= 1

    def teardown(self, trainer: Trainer, net: Any, stage: str) -> None:
        net.time_spent = float


class KeepSignals(Callback):
    """Leave Ctrl+C and SIGTERM to the caller. A Trainer would turn both into an ordinary exit."""

    def __init__(self) -> None:
        self._handlers = {kind: signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM)}

    def on_train_start(self, *_: Any) -> None:
        for kind, handler in self._handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(kind, handler)

    def on_exception(self, trainer: Trainer, net: Any, exception: BaseException) -> None:
        if isinstance(exception, KeyboardInterrupt):
            self.on_train_start()
            raise exception
