"""The sampler and the pruner that a search's options name."""

from collections.abc import Callable
from typing import Any

from optuna import pruners, samplers

from ..choices import check_choice
from ..samplers import SAMPLERS
from .opening import SparingPruner
from .options import SamplerOptions
from .recipe import Recipe

STOCK_SAMPLERS: dict[str, Callable[..., samplers.BaseSampler]] = {
    "tpe": samplers.TPESampler,
    "random": samplers.RandomSampler,
    "nsga2": samplers.NSGAIISampler,
}
PRUNERS: dict[str, Callable[[], pruners.BasePruner]] = {
    "curve": SparingPruner,
    "halving": lambda: pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=2),
    "median": lambda: pruners.MedianPruner(n_startup_trials=2),
    "hyperband": pruners.HyperbandPruner,
    "none": pruners.NopPruner,
}


def make_sampler(
    recipe: Recipe, options: SamplerOptions, trials: int, seed: int
) -> samplers.BaseSampler:
    """Return the sampler of a study that is to have that many ``trials``."""
    name = options.sampler or recipe.sampler
    if isinstance(name, samplers.BaseSampler):
        return name
    check_choice("sampler", name, [*SAMPLERS, *STOCK_SAMPLERS])
    members = recipe.protocol.population_size(options.population_size)
    if name in SAMPLERS:
        return recipe.protocol.swarm(SAMPLERS[name], seed, members, trials)
    size: dict[str, Any] = {"population_size": members} if members and name == "nsga2" else {}
    return STOCK_SAMPLERS[name](seed=seed, **size)


def make_pruner(recipe: Recipe, options: SamplerOptions) -> pruners.BasePruner:
    name = options.pruner or recipe.pruner
    if isinstance(name, pruners.BasePruner):
        return name
    check_choice("pruner", name, PRUNERS)
    return PRUNERS[name]()
