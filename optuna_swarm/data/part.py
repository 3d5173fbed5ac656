"""What every reader returns."""

from dataclasses import dataclass

from .files import Role
from .labels import Text
from .preprocessing import Pictures


@dataclass(frozen=True)
class Part:
    """Images as one file or folder holds them, not yet prepared. ``origin`` names it in errors."""

    origin: str
    pictures: Pictures
    names: Text
    labels: Text | None = None
    groups: Text | None = None
    role: Role | None = None
