"""The built-in recipes, and how a recipe is found by name."""

import os
import sys
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from ..data import ImageStyle
from ..nets import IndicCNN, LayerwiseSignCNN, ModularNet, Pretrained, SignCNN
from .papers import IndicPaper, ModularPaper, SignPaper
from .protocols import HeldOut
from .recipe import Recipe

_TRY_PRETRAINED = "For photographs, the pretrained recipe usually does far better than a small CNN."


def _sign(name: str, net: type[SignCNN]) -> Recipe:
    common = Recipe(net, name=name, sampler="pso")
    return replace(
        common,
        style=ImageStyle(max_side=64),
        net_options={"tuned": True},
        advice=_TRY_PRETRAINED,
        paper=replace(common, protocol=SignPaper(), pruner="none", epochs=5, trial_images=None),
    )


def _indic() -> Recipe:
    common = Recipe(IndicCNN, name="indic-cnn", sampler="qpso", max_operations=150e6, max_size=10e6)
    return replace(
        common,
        style=ImageStyle(max_side=32, keep_aspect=True, ink=True, crop=True),
        trials=20,
        net_options={"tuned": True},
        advice=_TRY_PRETRAINED,
        paper=replace(
            common,
            style=ImageStyle(max_side=32, keep_aspect=True, binarize=True),
            protocol=IndicPaper(),
            pruner="none",
            epochs=2,
            trial_images=None,
            final_epochs=100,
        ),
    )


def _modular() -> Recipe:
    common = Recipe(ModularNet, name="modular", curve_step="Fifth of the epochs")
    return replace(
        common,
        style=ImageStyle(max_side=56, colour=False, crop=True),
        protocol=HeldOut(folds=3),
        pruner="halving",  # a fold is a whole training, and three are too few for a curve
        trials=20,
        epochs=20,
        final_epochs=100,
        paper=replace(
            common,
            style=ImageStyle(max_side=132, colour=False),
            protocol=ModularPaper(),
            pruner="none",
            epochs=1000,
            trial_images=None,
        ),
    )


def _pretrained() -> Recipe:
    # An image costs a hundred times what it does in a small CNN, and teaches far more.
    style = ImageStyle(max_side=224, keep_aspect=True)
    return Recipe(
        Pretrained,
        style,
        "pretrained",
        trials=8,
        epochs=2,
        trial_images=400,
        final_epochs=12,
        timed_final_epochs=30,
    )


RECIPES = {
    recipe.name: recipe
    for recipe in (
        _pretrained(),
        _sign("sign-cnn", SignCNN),
        _sign("sign-cnn-layerwise", LayerwiseSignCNN),
        _indic(),
        _modular(),
    )
}


def find_recipe(recipe: str | Recipe) -> Recipe:
    """Return a built-in recipe, or import the user's own: "my_file:RECIPE"."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in RECIPES:
        return RECIPES[recipe]
    file, _, name = str(recipe).rpartition(":")
    if not (file and name.isidentifier()):
        raise ValueError(
            f"recipe={recipe!r} is unknown. Choose from {', '.join(RECIPES)}, "
            "or name your own as my_file:RECIPE."
        )
    path = Path(file.removesuffix(".py"))
    # The folder stays on the path, which workers inherit.
    if (folder := os.fspath(path.parent.resolve())) not in sys.path:
        sys.path.insert(0, folder)
    if not (find_spec(path.name.partition(".")[0]) and find_spec(path.name)):
        raise ValueError(f"There is no file {path}.py, and no module of that name.")
    module, source = import_module(path.name), Path(f"{path}.py")
    if source.is_file() and source.resolve() != Path(getattr(module, "__file__", "")).resolve():
        raise ValueError(f"Another module named {path.name} is loaded already. Rename {source}.")
    if not isinstance(found := getattr(module, name, None), Recipe):
        raise ValueError(f"{file} has no Recipe named {name}. Add {name} = Recipe(net=MyNet).")
    return found
