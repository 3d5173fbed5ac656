"""Models of what trials would measure at untried points, built from observations alone."""

from .model import KernelFit, Surrogate

__all__ = ["KernelFit", "Surrogate"]
