"""A study of format 1 goes on with the images, space and score that it began with."""

from dataclasses import dataclass, replace
from pathlib import Path

from optuna.trial import BaseTrial

from ..data import Dataset, ImageStyle, Preprocessing
from .builtin import RECIPES
from .model import stored_preprocessing
from .options import DataOptions
from .protocols import FinalImages, HeldOut, read_with_test
from .recipe import Recipe
from .validation import Validation

_STYLES = {
    "indic-cnn": ImageStyle(max_side=32, keep_aspect=True, ink=True),
    "modular": ImageStyle(max_side=56, colour=False),
}


@dataclass(frozen=True)
class _HeldOut(HeldOut):
    """Splits were blind to siblings and to a set's own validation part."""

    metric = "accuracy"
    siblings = False

    def read(self, options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
        data = read_with_test(options, style, self.siblings)
        return replace(data, train=data.train_and_validation, validation=None)

    def final_images(
        self, data: Dataset, validation: Validation, winner: BaseTrial, seed: int
    ) -> FinalImages:
        return super().final_images(data.without_test_copies(), validation, winner, seed)


def as_format_1(recipe: Recipe, model: Path) -> Recipe:
    """Return the recipe as it was. The search's ``model``, if any, knows the exact pixels."""
    if recipe.name not in RECIPES or recipe.net is not RECIPES[recipe.name].net:
        raise ValueError("This study was run with a built-in recipe. Give yours another out.")
    if isinstance(recipe.protocol, HeldOut):
        style = _STYLES.get(recipe.name, ImageStyle(max_side=32))
        recipe = replace(
            recipe, style=style, protocol=_HeldOut(recipe.protocol.folds), net_options={}
        )
    elif recipe.name == "indic-cnn":
        recipe = replace(recipe, net_options={"max_dense": 2})
    return replace(recipe, style=stored_preprocessing(model) or recipe.style)
