"""From a recipe and images to a study, a trained winner and a saved model.

PyTorch loads only when `search`, `compare` or `load` is first used, so the command line can check
its options at once, and workers with other objectives never pay for it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .options import Options

if TYPE_CHECKING:
    from .contest import compare
    from .model import Model, load
    from .results import Result
    from .run import search

__all__ = ["Model", "Options", "Result", "compare", "load", "search"]
_HOMES = {
    "Model": "model",
    "Result": "results",
    "compare": "contest",
    "load": "model",
    "search": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    except ModuleNotFoundError as error:
        error.add_note(f"{name} needs the nets extra: pip install 'optuna-swarm[nets]'")
        raise
