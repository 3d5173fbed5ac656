"""Turn the samplers that a user lists into named factories, which take ``seed=``."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

type Factory = Callable[..., BaseSampler]
type SamplerLike = BaseSampler | Factory
type Samplers = Mapping[str, SamplerLike] | Iterable[SamplerLike] | SamplerLike
type Pruners = BasePruner | Mapping[str, BasePruner | None] | None


def by_label(samplers: Samplers, baselines: Samplers) -> tuple[dict[str, SamplerLike], list[str]]:
    """Return every sampler by its label, the baselines last, and the labels of the baselines."""
    defaults = _named(baselines, taken={})
    named = _named(samplers, taken=defaults)
    # A baseline that the user lists too runs once, under the user's label for it.
    labels = [
        next((name for name, sampler in named.items() if sampler is baseline), label)
        for label, baseline in defaults.items()
    ]
    for label, baseline in zip(labels, defaults.values(), strict=True):
        named.setdefault(label, baseline)
    if not named:
        raise ValueError("There is nothing to compare. Pass samplers, such as [PSOSampler].")
    return named, labels


def pruners_by_label(pruner: Pruners, labels: list[str]) -> dict[str, BasePruner | None]:
    """Return each sampler's pruner. A dict must leave none out, or a rival would go unpruned."""
    pruners: dict[str, Any]
    pruners = dict(pruner) if isinstance(pruner, Mapping) else dict.fromkeys(labels, pruner)
    if pruners.keys() != set(labels):
        raise ValueError(
            f"pruner= names {list(pruners)}, but the samplers and baselines are {labels}. "
            "Give each of them a pruner, or None."
        )
    for given in pruners.values():
        if not isinstance(given, BasePruner | None):
            raise TypeError(f"{given!r} is not a pruner. Pass an instance, such as MedianPruner().")
    return pruners


def _named(samplers: Samplers, taken: Mapping[str, SamplerLike]) -> dict[str, SamplerLike]:
    if isinstance(samplers, Mapping):
        return {str(name): sampler for name, sampler in samplers.items()}
    named: dict[str, SamplerLike] = {}
    single = isinstance(samplers, str) or not isinstance(samplers, Iterable)
    listed: Any = [samplers] if single else samplers
    for sampler in listed:
        label = _label(sampler)
        names = (label if n == 1 else f"{label} {n}" for n in count(1))
        free = (n for n in names if n not in named and taken.get(n, sampler) is sampler)
        named[next(free)] = sampler
    return named


def _label(sampler: Any) -> str:
    if isinstance(sampler, partial):
        return _label(sampler.func)
    if inspect.ismethod(sampler):
        return f"{_label(sampler.__self__)}.{sampler.__name__}"
    name = getattr(sampler, "__name__", type(sampler).__name__)
    return _label(sampler(seed=0)) if name == "<lambda>" else name


def to_factory(name: str, sampler: SamplerLike) -> Factory:
    """Return a function of ``seed=`` that makes the sampler anew, having tried it."""
    factory = partial(_seeded_copy, sampler) if isinstance(sampler, BaseSampler) else sampler
    cure = (
        "Pass a sampler class, or a function of the seed such as "
        "`lambda seed: TPESampler(seed=seed, n_startup_trials=5)`."
    )
    try:
        made = factory(seed=0)
    except TypeError as error:
        raise TypeError(f"Cannot make {name} ({sampler!r}) anew: {error}. {cure}") from error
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
