"""The four searches: which net, on what images, and on which budget."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

from ..data import ImageStyle
from ..nets import Classifier, IndicCNN, LayerwiseSignCNN, ModularNet, SignCNN
from ..samplers import SAMPLERS
from .options import PRUNERS, STOCK_SAMPLERS, Options


@dataclass(frozen=True)
class Paper:
    """A publication's budget, and what a reader of its figure should know."""

    population_size: int
    generations: int
    epochs: int
    note: str
    final_epochs: int | None = None  # by default the winning trial is replayed
    style: ImageStyle | None = None


@dataclass(frozen=True)
class Recipe:
    """One kind of search.

    Attributes:
        trials: The held-out protocol's default total.
        epochs, final_epochs: The held-out protocol's, where they do not follow the set's size.
        starter: The held-out protocol's first trial: a small net of the usual shape. It gives
            the pruner a bar to hold costly nets to, and even the shortest run a sound winner.
        max_operations, max_size: Multiply-adds an image and weights, above which a net is skipped.
    """

    net: type[Classifier]
    style: ImageStyle
    sampler: str
    paper: Paper
    trials: int = 30
    epochs: int | None = None
    final_epochs: int | None = None
    starter: Mapping[str, Any] = field(default_factory=dict)
    max_operations: float = math.inf
    max_size: float = math.inf

    @property
    def modular(self) -> bool:
        return self.net is ModularNet


def _numbered(**parameters: tuple[Any, ...]) -> dict[str, Any]:
    return {f"{k}_{n}": v for k, values in parameters.items() for n, v in enumerate(values, 1)}


_SIGN = Recipe(
    SignCNN,
    ImageStyle(max_side=32),
    "pso",
    Paper(
        population_size=10,
        generations=10,
        epochs=5,
        note="Paper protocol: all images were pooled and split at random, and the search chose "
        "its winner on the test images. Expect less on new images.",
    ),
    starter={"n_layers": 3, "filters": 64, "kernel_size": 5, "batch_size": 32},
)
RECIPES = {
    "sign-cnn": _SIGN,
    "sign-cnn-layerwise": replace(
        _SIGN,
        net=LayerwiseSignCNN,
        starter={"n_layers": 3, "batch_size": 32}
        | _numbered(filters=(64, 64, 64), kernel_size=(5, 5, 5)),
    ),
    "indic-cnn": Recipe(
        IndicCNN,
        ImageStyle(max_side=32, keep_aspect=True, ink=True),
        "qpso",
        Paper(
            population_size=30,
            generations=30,
            epochs=2,
            final_epochs=100,
            style=ImageStyle(max_side=32, keep_aspect=True, binarize=True),
            note="Paper protocol: nets were ranked on a random 15% of the training images, where "
            "copies flatter them, and trained without augmentation. The test images chose nothing.",
        ),
        trials=20,
        starter={"n_stages": 3, "n_dense": 0}
        | _numbered(convolutions=(1, 2, 2), maps=(32, 64, 128))
        | _numbered(kernel=(3, 3, 3), pooling=("max", "max", "max")),
        max_operations=150e6,
        max_size=10e6,
    ),
    "modular": Recipe(
        ModularNet,
        ImageStyle(max_side=56, colour=False),
        "gwo",
        Paper(
            population_size=10,
            generations=30,
            epochs=1000,
            style=ImageStyle(max_side=132, colour=False),
            note="Paper protocol: the search chose its winner and its split on the test images. "
            "The owner-only score shows each image only to its own person's module, which gives "
            "away part of the answer. Expect less on new images.",
        ),
        trials=20,
        epochs=20,
        final_epochs=100,
    ),
}
TIMED_TRIALS = 300  # the default total under a timeout, which is then what usually ends the search


def total_trials(options: Options) -> int:
    recipe = RECIPES[options.recipe]
    if options.paper:
        members = options.population_size or recipe.paper.population_size
        return options.trials or members * recipe.paper.generations
    return options.trials or (TIMED_TRIALS if options.timeout else recipe.trials)


def make_sampler(options: Options, seed: int) -> BaseSampler:
    """Return the sampler that the options name: under the paper protocol, in its published form."""
    recipe = RECIPES[options.recipe]
    name = options.sampler or recipe.sampler
    if isinstance(name, BaseSampler):
        return name
    settings: dict[str, Any] = {"seed": seed}
    members = options.population_size or (recipe.paper.population_size if options.paper else None)
    if members and name not in ("tpe", "random"):
        settings["population_size"] = members
    if name in STOCK_SAMPLERS:
        return STOCK_SAMPLERS[name](**settings)
    if options.paper:
        return SAMPLERS[name].from_paper(n_trials=total_trials(options), **settings)
    return SAMPLERS[name](**settings)


def make_pruner(options: Options) -> BasePruner:
    name = options.pruner or ("none" if options.paper else "halving")
    return name if isinstance(name, BasePruner) else PRUNERS[name]()


def starter(options: Options) -> dict[str, Any]:
    """The first trial's parameters, less those whose range the user has changed."""
    chosen = {} if options.paper else RECIPES[options.recipe].starter
    changed = options.ranges or {}
    return {k: v for k, v in chosen.items() if k.rstrip("_0123456789") not in changed}
