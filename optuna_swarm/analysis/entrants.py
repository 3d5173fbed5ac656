"""Turn the samplers that a user lists into named factories, which take ``seed=``."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler

Factory = Callable[..., BaseSampler]
Entrant = BaseSampler | Factory
Entrants = Mapping[str, Entrant] | Iterable[Entrant] | Entrant


def line_up(samplers: Entrants, baselines: Entrants) -> tuple[dict[str, Factory], list[str]]:
    """Return every factory by name, samplers first, and the names that are baselines."""
    rivals = _named(baselines, taken={})
    entrants = _named(samplers, taken=rivals)
    # A baseline that the user lists too runs once, under the user's name for it.
    names = [
        next((name for name, entrant in entrants.items() if entrant is rival), label)
        for label, rival in rivals.items()
    ]
    for name, rival in zip(names, rivals.values(), strict=True):
        entrants.setdefault(name, rival)
    if not entrants:
        raise ValueError("There is nothing to compare. Pass samplers, such as [PSOSampler].")
    return {name: _factory(name, entrant) for name, entrant in entrants.items()}, names


def _named(entrants: Entrants, taken: Mapping[str, Entrant]) -> dict[str, Entrant]:
    if isinstance(entrants, Mapping):
        return {str(name): entrant for name, entrant in entrants.items()}
    named: dict[str, Entrant] = {}
    single = isinstance(entrants, str) or not isinstance(entrants, Iterable)
    listed: Any = [entrants] if single else entrants
    for entrant in listed:
        label = _label(entrant)
        names = (label if n == 1 else f"{label} {n}" for n in count(1))
        free = (n for n in names if n not in named and taken.get(n, entrant) is entrant)
        named[next(free)] = entrant
    return named


def _label(entrant: Any) -> str:
    if isinstance(entrant, partial):
        return _label(entrant.func)
    if inspect.ismethod(entrant):
        return f"{_label(entrant.__self__)}.{entrant.__name__}"
    name = getattr(entrant, "__name__", type(entrant).__name__)
    return _label(entrant(seed=0)) if name == "<lambda>" else name


def _factory(name: str, entrant: Entrant) -> Factory:
    factory = partial(_seeded_copy, entrant) if isinstance(entrant, BaseSampler) else entrant
    cure = (
        "Pass a sampler class, or a function of the seed such as "
        "`lambda seed: TPESampler(seed=seed, n_startup_trials=5)`."
    )
    try:
        made = factory(seed=0)
    except TypeError as error:
        raise TypeError(f"Cannot make {name} ({entrant!r}) anew: {error}. {cure}") from error
    if not isinstance(made, BaseSampler) or made is factory(seed=1):
        raise TypeError(f"{name} must give a new sampler on each call, but gave {made!r}. {cure}")
    return factory


def _seeded_copy(sampler: BaseSampler, *, seed: int) -> BaseSampler:
    """Copy a sampler with its settings, but with this seed: else all its runs would be one run."""
    sampler = copy.deepcopy(sampler)
    sampler.reseed_rng()  # Optuna makes its generators on first use.
    # Optuna has no way to set a seed, but a deep copy lists every object inside the sampler.
    parts: dict[int, Any] = {}
    sampler = copy.deepcopy(sampler, parts)
    for part in parts.values():
        if isinstance(part, np.random.RandomState):
            part.seed(seed)
        elif isinstance(part, BaseSampler) and hasattr(part, "_seed"):
            part._seed = seed
    return sampler
