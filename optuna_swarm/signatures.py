"""Read the signatures of other people's code."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Like ``inspect.signature``, but annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
