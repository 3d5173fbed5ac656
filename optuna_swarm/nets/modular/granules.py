"""Divide the persons among modules, and let a trial design each module."""

from typing import TypedDict

import numpy as np
from optuna.trial import BaseTrial

from ..ranges import Ranges
from .rules import RULES


class Granule(TypedDict):
    """One module: how many consecutive persons it owns, and how its region nets are made."""

    persons: int
    hidden: list[int]
    rule: str
    goal: float


def granulate(n_persons: int, n_modules: int, seed: int = 0) -> list[int]:
    """Return how many persons each module owns: two or more, and unequal at random."""
    if not 1 <= n_modules <= n_persons // 2:
        raise ValueError(
            f"{n_persons} persons cannot fill {n_modules} modules of two or more. "
            "Ask for fewer modules, or add persons."
        )
    rng = np.random.default_rng([seed, n_modules])
    spare = rng.multinomial(n_persons - 2 * n_modules, np.full(n_modules, 1 / n_modules))
    return (2 + spare).tolist()


def suggest_granules(trial: BaseTrial, n_persons: int, bounds: Ranges, seed: int) -> list[Granule]:
    """Ask ``trial`` for the number of modules, then for each module's own parameters."""
    fewest, most = bounds["n_modules"]
    n_modules = trial.suggest_int("n_modules", fewest, max(fewest, min(most, n_persons // 2)))
    return [
        _suggest_granule(trial, f"module{number}", persons, bounds)
        for number, persons in enumerate(granulate(n_persons, n_modules, seed), start=1)
    ]


def _suggest_granule(trial: BaseTrial, name: str, persons: int, bounds: Ranges) -> Granule:
    layers = range(1, 1 + trial.suggest_int(f"{name}_n_layers", *bounds["n_layers"]))
    return Granule(
        persons=persons,
        hidden=[trial.suggest_int(f"{name}_units{layer}", *bounds["units"]) for layer in layers],
        rule=trial.suggest_categorical(f"{name}_rule", list(RULES)),
        goal=trial.suggest_float(f"{name}_goal", *bounds["goal"], log=True),
    )
