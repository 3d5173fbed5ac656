"""How the next point is chosen, on plain arrays. Nothing here knows of Optuna.

A strategy turns a `Request` into a `Proposal`, by moving one member of the population under a rule.
"""

from .guided import Guided
from .plain import Plain
from .published import Published
from .request import Hints, Notes, Proposal, Request
from .strategy import Strategy

__all__ = ["Guided", "Hints", "Notes", "Plain", "Proposal", "Published", "Request", "Strategy"]
