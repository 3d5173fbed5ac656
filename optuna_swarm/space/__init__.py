"""The unit cube, and what has been observed in it. Nothing here knows of Optuna.

Points are shaped (points, dimensions), NaN marks what is absent, and lower losses are better.
"""

from .cube import Array, Space
from .observations import Observations

__all__ = ["Array", "Observations", "Space"]
