"""Update rules, one a file. Each has its paper's formula in a method of its own."""

from .base import Population, Rule

__all__ = ["Population", "Rule"]
