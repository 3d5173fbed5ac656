"""Models of what trials would measure at untried points, built from observations alone."""

from .model import Surrogate

__all__ = ["Surrogate"]
