"""A search's settings, checked before any image is read."""

import math
import shlex
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna import pruners, samplers

from ..samplers import SAMPLERS
from .storage import parse_url, without_password

RECIPE_NAMES = ("sign-cnn", "sign-cnn-layerwise", "indic-cnn", "modular")
STOCK_SAMPLERS: dict[str, Callable[..., samplers.BaseSampler]] = {
    "tpe": samplers.TPESampler,
    "random": samplers.RandomSampler,
    "nsga2": samplers.NSGAIISampler,
}
PRUNERS: dict[str, Callable[[], pruners.BasePruner]] = {
    "halving": lambda: pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=2),
    "median": lambda: pruners.MedianPruner(n_startup_trials=2),
    "hyperband": pruners.HyperbandPruner,
    "none": pruners.NopPruner,
}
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


@dataclass(frozen=True, repr=False)
class Options:
    """What `search` takes. None leaves a choice to the recipe, the protocol and the images.

    Attributes:
        recipe: "sign-cnn", "sign-cnn-layerwise", "indic-cnn" or "modular".
        data: A path, a named set, an `Images`, or ``(pixels, labels)``.
        test: Test images, given like ``data``. Without any, some of ``data`` are held out.
        test_share: How many to hold out: 0.2, or 0.3 for the sign recipes' paper protocol.
        groups: Each image's signer or writer, whom no split divides.
        protocol: "heldout" searches on validation images; "paper" follows the publication.
        sampler: An Optuna sampler, or "pso", "qpso", "gwo", "qbpso", "firefly", "tpe", "random"
            or "nsga2". By default the one of the recipe's paper.
        population_size: Members of a swarm, or of NSGA-II.
        pruner: An Optuna pruner, or "halving", "median", "hyperband" or "none".
        trials: The study's total, earlier runs included.
        timeout: Seconds for the whole run, final training included.
        epochs, trial_images: How long a trial trains, and on at most how many images.
        final_epochs: How long the winner trains.
        ranges: ``{name: (low, high)}`` in place of a parameter's default range.
        max_operations: Multiply-adds an image, above which a net is skipped untrained.
        stop_at_zero_error: Whether the modular paper's protocol stops as the paper does.
        folds: Also cross-validate the winner, in this many folds.
        final: False runs trials only, as extra machines should.
        device: "auto", "cpu", "cuda" or "cuda:N".
        storage: A database URL. By default ``study.db`` in ``out``.
        study: The study's name.
        workers: Processes on this machine.
        dask: A Dask scheduler's address, whose workers then run the trials.
        seed: Decides the splits, the sampler's draws and the weights.
        out: The folder for results. By default ``runs/RECIPE-DATA``.
        callbacks: More Optuna callbacks, such as `EarlyStopping`.
        progress: Whether to show progress on standard error.
    """

    recipe: str
    data: Any
    test: Any = None
    test_share: float | None = None
    groups: Any = None
    protocol: str = "heldout"
    sampler: str | samplers.BaseSampler | None = None
    population_size: int | None = None
    pruner: str | pruners.BasePruner | None = None
    trials: int | None = None
    timeout: float | None = None
    epochs: int | None = None
    trial_images: int | None = None
    final_epochs: int | None = None
    ranges: Mapping[str, tuple[float, float]] | None = None
    max_operations: float | None = None
    stop_at_zero_error: bool = True
    folds: int | None = None
    final: bool = True
    device: str = "auto"
    storage: str | None = None
    study: str | None = None
    workers: int = 1
    dask: str | None = None
    seed: int = 0
    out: str | Path | None = None
    callbacks: Sequence[Callable[[optuna.Study, optuna.trial.FrozenTrial], None]] = ()
    progress: bool = True
    started: float = field(default_factory=time.time, init=False)

    def __post_init__(self) -> None:
        check_choice("recipe", self.recipe, RECIPE_NAMES)
        check_choice("protocol", self.protocol, ("heldout", "paper"))
        if not isinstance(self.sampler, samplers.BaseSampler | None):
            check_choice("sampler", self.sampler, [*SAMPLERS, *STOCK_SAMPLERS])
        if not isinstance(self.pruner, pruners.BasePruner | None):
            check_choice("pruner", self.pruner, PRUNERS)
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

    @property
    def paper(self) -> bool:
        return self.protocol == "paper"

    @property
    def title(self) -> str:
        """The default name of the study and its folder, such as "sign-cnn-mnist"."""
        source = Path(self.data).resolve().name if isinstance(self.data, str | Path) else "images"
        return "-".join([self.recipe, source.partition(".")[0], *["paper"] * self.paper])

    def command(self, verb: str = "search") -> str | None:
        """The shell command that repeats the run, without passwords; None if it takes Python."""
        words = ["optuna-swarm", verb]
        for option in fields(self):
            value, flag = getattr(self, option.name), "--" + option.name.replace("_", "-")
            if not option.init or option.name == "progress" or _is_default(value, option.default):
                continue
            if option.name == "ranges":
                words += [f"--range={name}={low}:{high}" for name, (low, high) in value.items()]
            elif option.name == "storage":
                words += [flag, without_password(parse_url(value))]
            elif value is False:
                words.append(f"--no-{flag[2:]}")
            elif isinstance(value, str | Path | int | float):
                words += [str(value)] if option.default is MISSING else [flag, str(value)]
            else:
                return None
        return shlex.join(words)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name}={value!r} is unknown. Choose from {', '.join(choices)}.")


def _is_default(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default  # arrays do not compare to a bool
