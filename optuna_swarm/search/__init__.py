"""From a recipe and images to a study, a trained winner and a saved model. Start at `run.py`.

PyTorch loads only when a name that needs it is first used, so the command line can check its
options at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .options import Options

if TYPE_CHECKING:
    from .builtin import RECIPES
    from .comparison import compare
    from .model import Model, load
    from .protocols import HeldOut
    from .recipe import Recipe
    from .results import Result
    from .run import search
    from .scores import Scores

__all__ = [
    "RECIPES",
    "HeldOut",
    "Model",
    "Options",
    "Recipe",
    "Result",
    "Scores",
    "compare",
    "load",
    "search",
]
_MODULES = {
    "RECIPES": "builtin",
    "HeldOut": "protocols",
    "Model": "model",
    "Recipe": "recipe",
    "Result": "results",
    "Scores": "scores",
    "compare": "comparison",
    "load": "model",
    "search": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    except ModuleNotFoundError as error:
        error.add_note(f"{name} needs the nets extra: pip install 'optuna-swarm[nets]'")
        raise
