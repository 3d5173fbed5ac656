"""How the next point is chosen, on plain arrays. Nothing here knows of Optuna.

A strategy turns a `Request` into a `Proposal`, by moving one member of the population under a rule.
"""

from .guided import Guided
from .plain import Plain
from .published import Published
from .strategy import Proposal, Request, Strategy

__all__ = ["Guided", "Plain", "Proposal", "Published", "Request", "Strategy"]
