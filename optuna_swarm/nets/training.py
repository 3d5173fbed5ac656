"""Train a `Classifier` with a quiet Lightning Trainer."""

import gc
import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from optuna.trial import BaseTrial

from ..data import Images
from .base import Classifier
from .callbacks import Curves, Deadline, KeepSignals, Pruning
from .datamodule import ImageDataModule
from .hardware import has_bfloat16, placed

_BANNERS = (
    "pytorch.utilities.rank_zero",
    "fabric.utilities.rank_zero",
    "pytorch.accelerators.cuda",
)
_MOST_GARBAGE = 10**7  # weights of past nets; with their optimisers, about 120 MB
_garbage: list[int] = []


@dataclass(frozen=True)
class Fit:
    """How training went.

    ``accuracy`` and ``balanced_accuracy``, the classes' mean recall, are those of the final
    weights on the validation images, and NaN without any. ``curves`` holds "loss" and, with
    validation images, "accuracy": one value an epoch.
    """

    accuracy: float
    balanced_accuracy: float
    curves: dict[str, list[float]]
    seconds: float


def fit(
    net: Classifier,
    train: Images,
    validation: Images | None = None,
    *,
    epochs: int,
    trial: BaseTrial | None = None,
    metric: str = "accuracy",
    mirror: bool = False,
    device: str = "auto",
    deadline: float | None = None,
    seed: int = 0,
) -> Fit:
    """Train ``net`` from fresh weights, and leave it on the CPU in evaluation mode.

    Args:
        trial: Is told the validation ``metric`` after each epoch (steps count from 1).
        metric: "accuracy" or "balanced_accuracy".
        mirror: Also train on mirror images. That can turn one sign or glyph into another.
        device: "auto" (a GPU if there is one), "cpu", "mps", "cuda" or "cuda:N".
        deadline: A ``time.time()``. If the epochs do not fit, the schedule is compressed to
            end by then.
        seed: Decides the weights, batches, warps and dropout. Torch's own random state is
            put back afterwards.

    Raises:
        optuna.TrialPruned: The trial's pruner asked to stop before the last epoch.
        FloatingPointError: The loss is no longer finite.
        MemoryError: The net does not fit the device.
    """
    if epochs < 1:
        raise ValueError(f"epochs={epochs} trains nothing. Pass epochs=1 or more.")
    start = time.perf_counter()
    curves = Curves() if trial is None else Pruning(trial, metric)
    callbacks = [curves, KeepSignals(), *([] if deadline is None else [Deadline(deadline)])]
    data = ImageDataModule(train, validation, net.batch_size, mirror=mirror)
    with placed(net, device), _seeded(seed, net.device), _quiet():
        net.reset_parameters()
        with _trainer(net, epochs, callbacks) as trainer:
            trainer.fit(net.train(), datamodule=data)
    return Fit(**curves.latest, curves=curves.values, seconds=time.perf_counter() - start)


@contextmanager
def _trainer(net: Classifier, epochs: int, callbacks: list[Callback]) -> Iterator[Trainer]:
    _collect_garbage(net)
    mixed = net.dtype == torch.float32 and has_bfloat16(net.device)
    trainer = Trainer(
        accelerator=net.device.type,
        devices=[net.device.index] if net.device.type == "cuda" else 1,
        precision="bf16-mixed" if mixed else "32-true",
        max_epochs=net.trainer_epochs(epochs),
        callbacks=callbacks,
        plugins=LightningEnvironment(),  # a worker is one process, even inside a SLURM or MPI job
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
    try:
        yield trainer
    except BaseException:  # a Trainer calls no teardown after an error, and pruning is one
        for callback in callbacks:
            callback.teardown(trainer, net, "fit")
        net.teardown("fit")
        raise
    finally:
        net.trainer = None


def _collect_garbage(net: Classifier) -> None:
    """A Trainer refers to itself, so only a full collection, which is slow, frees its net."""
    if sum(_garbage) > _MOST_GARBAGE:
        gc.collect()
        _garbage.clear()
    _garbage.append(net.size)


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type):
        # torch.manual_seed would also reseed the GPUs that are not being put back.
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide Lightning's banners, and its advice on a Trainer that the user did not make."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        for logger in (logging.getLogger(f"lightning.{name}") for name in _BANNERS):
            logger.addFilter(is_warning)
            stack.callback(logger.removeFilter, is_warning)
        yield
