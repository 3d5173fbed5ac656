"""Check what users pass to a sampler, and say how to put it right."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial, TrialState

LEAST = {"population_size": 3, "n_trials": 1, "n_startup_trials": 0}
COST_DUE = 5
NEED_SURROGATE = "cost", "source_studies"


def check(**arguments: Any) -> None:
    """Raise TypeError or ValueError for the first of a sampler's arguments that is unusable."""
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, least in LEAST.items():
        if name in given or name == "population_size":
            whole(name, arguments[name], least)
    sources = given.get("source_studies", ())
    for name, sound, cure in (
        ("surrogate", isinstance(arguments["surrogate"], bool | np.bool_), "True or False"),
        ("constraints_func", callable(given.get("constraints_func", len)), "a function of a trial"),
        ("cost", isinstance(given.get("cost", ""), str), '"duration" or the name of a user attr'),
        ("prior", isinstance(given.get("prior", {}), Mapping), "a dict of values by name"),
        (
            "source_studies",
            isinstance(sources, Sequence) and all(isinstance(s, Study) for s in sources),
            "a list of studies, as optuna.load_study returns them",
        ),
    ):
        if not sound:
            raise TypeError(f"{name}={arguments[name]!r} is of the wrong type. Pass {cure}.")
    for name in NEED_SURROGATE:
        if given.get(name) and not arguments["surrogate"]:
            raise ValueError(f"{name}= works through the surrogate. Leave out surrogate=False.")


def check_cost(cost: str | None, trials: list[FrozenTrial]) -> None:
    """Warn once, a few trials into a study, if no complete one has the user attr ``cost``."""
    if cost in (None, "duration") or len(trials) != COST_DUE:
        return
    attrs = [trial.user_attrs for trial in trials if trial.state == TrialState.COMPLETE]
    if attrs and not any(cost in each for each in attrs):
        warnings.warn(
            f"cost={cost!r} has had no effect, as no trial has set that user attr. Call "
            f'trial.set_user_attr({cost!r}, number) in the objective, or pass cost="duration".',
            stacklevel=2,
        )


def whole(name: str, value: Any, least: int) -> int:
    cure = f"Pass a whole number, {least} or more."
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} is not an integer. {cure}")
    if int(value) < least:
        raise ValueError(f"{name}={value!r} is too small. {cure}")
    return int(value)


def constraints(returned: Iterable[float]) -> list[float]:
    """Return what a ``constraints_func`` returned, as plain floats."""
    if not isinstance(returned, Iterable):
        raise TypeError(f"constraints_func returned {returned!r}. Return a list of numbers.")
    values = [float(value) for value in returned]
    if any(map(math.isnan, values)):
        raise ValueError(f"constraints_func returned {values}. Constraint values cannot be NaN.")
    return values
