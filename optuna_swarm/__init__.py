"""Swarm samplers for Optuna, and architecture searches built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis import compare
    from .samplers import (
        CurvePruner,
        EarlyStopping,
        FireflySampler,
        GWOSampler,
        PSOSampler,
        QPSOSampler,
        QuantumBehavedPSOSampler,
        recommend,
    )
    from .samplers.importance import SurrogateImportanceEvaluator
    from .search import load as load

__all__ = [
    "CurvePruner",
    "EarlyStopping",
    "FireflySampler",
    "GWOSampler",
    "PSOSampler",
    "QPSOSampler",
    "QuantumBehavedPSOSampler",
    "SurrogateImportanceEvaluator",
    "compare",
    "recommend",
]

# Names load on first use, so that `--help` needs no SciPy and a sampler no PyTorch.
_HOMES = dict.fromkeys(__all__, ".samplers") | {
    "SurrogateImportanceEvaluator": ".samplers.importance",  # Its base class loads scikit-learn.
    "compare": ".analysis",
    "load": ".search",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
