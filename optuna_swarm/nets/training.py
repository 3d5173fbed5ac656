"""Train and run a `Classifier` on whole tensors, with no DataLoader or Trainer in the way."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from optuna import TrialPruned
from optuna.trial import BaseTrial
from torch import Tensor

from ..data import Images
from .base import Budget, Classifier
from .hardware import choose_device

SCORING_BATCH = 256


@dataclass(frozen=True)
class Fit:
    """How training went.

    ``accuracy`` is that of the final weights on the validation images (NaN without any).
    ``curves`` holds "loss" and, with validation images, "accuracy": one value an epoch.
    """

    accuracy: float
    curves: dict[str, list[float]]
    seconds: float


def fit(
    net: Classifier,
    train: Images,
    validation: Images | None = None,
    *,
    epochs: int,
    trial: BaseTrial | None = None,
    device: str = "auto",
    deadline: float | None = None,
    seed: int = 0,
) -> Fit:
    """Train ``net`` from fresh weights, and leave it on the CPU in evaluation mode.

    Args:
        trial: Is told the validation accuracy after each epoch (steps count from 1).
        device: "auto" (a GPU if there is one), "cpu", "cuda" or "cuda:N".
        deadline: A ``time.time()``. If the epochs do not fit, the schedule is compressed to
            end by then.
        seed: Decides the weights, batches, warps and dropout. Torch's own random state is
            put back afterwards.

    Raises:
        optuna.TrialPruned: The trial's pruner asked to stop before the last epoch.
        FloatingPointError: The loss is no longer finite.
    """
    if epochs < 1:
        raise ValueError(f"epochs={epochs} trains nothing. Pass epochs=1 or more.")
    start = time.perf_counter()
    curves: dict[str, list[float]] = {"loss": []}
    with _placed(net, device), _seeded(seed, net.device):
        if deadline is not None and validation is not None:
            deadline -= _seconds_to_score(net, validation)
        budget = Budget(epochs, deadline)
        pixels, labels = _tensor(train.pixels, net), _tensor(train.labels, net)
        for epoch, loss in enumerate(net.train().learn(pixels, labels, budget), start=1):
            if not math.isfinite(loss):
                raise FloatingPointError(f"Training diverged: the loss is {loss} in epoch {epoch}.")
            curves["loss"].append(loss)
            if validation is not None:
                curves.setdefault("accuracy", []).append(_accuracy(net, validation))
                _report(trial, curves["accuracy"][-1], epoch, last=budget.spent(epoch) >= 1)
                net.train()
    return Fit(curves.get("accuracy", [math.nan])[-1], curves, time.perf_counter() - start)


def predict(
    net: Classifier, pixels: NDArray[np.uint8], device: str = "auto"
) -> NDArray[np.float32]:
    """Return the (N, classes) probabilities of (N, H, W, C) pixels, in full precision."""
    with _placed(net, device):
        return _scores(net, pixels, exact=True).softmax(dim=1).numpy()


def _report(trial: BaseTrial | None, accuracy: float, epoch: int, *, last: bool) -> None:
    if trial is None:
        return
    trial.report(accuracy, epoch)
    # Pruning after the last epoch would save nothing and lose a result.
    if not last and trial.should_prune():
        raise TrialPruned(f"Pruned after epoch {epoch}, at {accuracy:.2%}.")


def _accuracy(net: Classifier, images: Images) -> float:
    guesses = _scores(net, images.pixels, exact=False).argmax(dim=1).numpy()
    return float(np.mean(guesses == images.labels))


@torch.no_grad()
def _scores(net: Classifier, pixels: NDArray[np.uint8], *, exact: bool) -> Tensor:
    net.eval()
    batches = np.split(pixels, range(SCORING_BATCH, len(pixels), SCORING_BATCH))
    return torch.cat([net.scores(_tensor(batch, net), exact=exact) for batch in batches]).cpu()


def _seconds_to_score(net: Classifier, images: Images) -> float:
    """Estimate from one batch how long the last validation will take."""
    sample = images.pixels[:SCORING_BATCH]
    start = time.perf_counter()
    _scores(net, sample, exact=False)
    return (time.perf_counter() - start) * len(images) / len(sample)


def _tensor(array: NDArray, net: Classifier) -> Tensor:
    # Copied, since torch cannot share an array that is read-only or has a reversed axis.
    return torch.from_numpy(array.copy()).to(net.device)


@contextmanager
def _placed(net: Classifier, device: str) -> Iterator[None]:
    try:
        net.to(choose_device(device))
        yield
    finally:
        net.zero_grad()
        net.cpu().eval()


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        # torch.manual_seed would also reseed the GPUs that are not being put back.
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield
