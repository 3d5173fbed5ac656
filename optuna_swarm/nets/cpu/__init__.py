"""Faster forms of the plain layers, for a CPU, with the same weights and the same result."""

from .layers import run_fast

__all__ = ["run_fast"]
