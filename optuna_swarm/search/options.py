"""A search's settings, in groups, so that each part of a search takes only what it needs."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from ..choices import check_choice
from ..workers import parse_url, without_password
from .shell import shell_command

if TYPE_CHECKING:
    from ..data import ClassLevel

_LEAST = {
    "trials": 1,
    "epochs": 1,
    "final_epochs": 1,
    "trial_images": 1,
    "population_size": 2,
    "folds": 2,
    "workers": 1,
    "seed": 0,
}


@dataclass(frozen=True, kw_only=True, repr=False)
class DataOptions:
    """The images, and how they are split.

    Attributes:
        data: A path, a named set, a `Dataset`, an `Images`, or ``(pixels, labels)``.
        test: Test images, given like ``data``. Without any, some of ``data`` are held out.
        test_share: How many to hold out: 0.2, or 0.3 for the sign recipes' paper protocol.
        groups: Each image's signer or writer, whom no split divides.
        class_level: Which of two levels of folders is the class: "outer", "inner" or "both".
        seed: Decides the splits, the sampler's draws and the weights.
    """

    data: Any = field(kw_only=False)
    test: Any = None
    test_share: float | None = None
    groups: Any = None
    class_level: "ClassLevel | None" = None  # noqa: UP037  # so that inspect.signature works
    seed: int = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class NetOptions:
    """Which nets are tried, and how they train.

    Attributes:
        recipe: A `Recipe`, a built-in one's name, or "my_file:RECIPE".
        ranges: ``{name: (low, high)}`` in place of a parameter's default range.
        max_operations: Multiply-adds an image, above which a net is skipped untrained.
        backbone: For "pretrained": a Hugging Face image model's name or folder.
        mirror: Also train on mirror images, where left and right mean the same.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
    """

    recipe: Any = field(kw_only=False)
    ranges: Mapping[str, tuple[float, float]] | None = None
    max_operations: float | None = None
    backbone: str | Path | None = None
    mirror: bool = False
    device: str = "auto"


@dataclass(frozen=True, kw_only=True, repr=False)
class SamplerOptions:
    """What proposes trials, and what stops them.

    Attributes:
        sampler: An Optuna sampler, or "pso", "qpso", "gwo", "qbpso", "firefly", "tpe", "random"
            or "nsga2".
        population_size: Members of a swarm, or of NSGA-II.
        pruner: An Optuna pruner, or "curve", "halving", "median", "hyperband" or "none".
        callbacks: More Optuna callbacks, such as `EarlyStopping`.
    """

    sampler: str | BaseSampler | None = None
    population_size: int | None = None
    pruner: str | BasePruner | None = None
    callbacks: Sequence[Callable[[Study, FrozenTrial], None]] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class BudgetOptions:
    """How much work is done.

    Attributes:
        trials: The study's total, earlier runs included. Raise it to extend a finished search.
        timeout: Seconds for the whole run, final training included.
        epochs, trial_images: How long a trial trains, and on at most how many images.
        final_epochs: How long the winner trains.
        stop_at_zero_error: Whether the modular paper's protocol stops as the paper does.
        folds: Also cross-validate the winner, in this many folds.
        final: False runs trials only, as extra machines should.
        workers: Processes on this machine.
    """

    trials: int | None = None
    timeout: float | None = None
    epochs: int | None = None
    trial_images: int | None = None
    final_epochs: int | None = None
    stop_at_zero_error: bool = True
    folds: int | None = None
    final: bool = True
    workers: int = 1
    started: float = field(default_factory=lambda: time.time(), init=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class StorageOptions:
    """Where the study and its results are kept.

    Attributes:
        out: The folder for results. By default ``runs/RECIPE-DATA``.
        storage: A database URL. By default ``study.db`` in ``out``.
        study: The study's name.
    """

    out: str | Path | None = None
    storage: str | None = None
    study: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Options(StorageOptions, BudgetOptions, SamplerOptions, DataOptions, NetOptions):
    """All that `search` takes; the base classes describe most of it. None leaves the choice to us.

    Attributes:
        protocol: "heldout" searches on validation images; "paper" follows the publication.
        dask: A Dask scheduler's address, whose workers then run the trials.
        progress: Whether to show progress on standard error.
    """

    protocol: str = "heldout"
    dask: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        check_choice("protocol", self.protocol, ("heldout", "paper"))
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if isinstance(value, np.integer):  # JSON, and so a study, takes no NumPy numbers
                object.__setattr__(self, name, value := int(value))
            if value is not None and not (isinstance(value, int) and least <= value < 2**32):
                raise ValueError(f"{name}={value!r} is unusable. Pass a whole number from {least}.")
        for name in ("timeout", "max_operations"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ValueError(f"{name}={value!r} is unusable. Pass a number above 0.")
        if self.test_share is not None and not 0 < self.test_share < 1:
            raise ValueError(f"test_share={self.test_share} is no fraction. Pass one such as 0.2.")
        if self.dask and self.workers > 1:
            raise ValueError("With dask, the cluster decides how many work. Leave out workers.")
        if self.storage:
            parse_url(self.storage)

    def command(self, verb: str = "search", *more: str) -> str | None:
        """The shell command that repeats the run, without passwords; None if it takes Python."""
        if not (isinstance(self.recipe, str) and isinstance(self.data, str | Path)):
            return None
        words = ["optuna-swarm", verb, self.recipe, str(self.data)]
        for option in fields(self):
            value, flag = getattr(self, option.name), "--" + option.name.replace("_", "-")
            unsaid = option.name in ("recipe", "data", "progress", "started")
            # The types first, since arrays do not compare to a bool.
            if unsaid or (type(value) is type(option.default) and value == option.default):
                continue
            if option.name == "ranges":
                words += [f"--range={name}={low}:{high}" for name, (low, high) in value.items()]
            elif option.name == "storage":
                words += [flag, without_password(parse_url(value))]
            elif isinstance(value, bool):
                words.append(flag if value else f"--no-{flag[2:]}")
            elif isinstance(value, str | Path | int | float):
                words += [flag, str(value)]
            else:
                return None
        return shell_command(*words, *more)
