"""What every reader returns."""

from dataclasses import dataclass

from ..labels import Text
from ..pixels import RawImages
from .roles import Role


@dataclass(frozen=True)
class Part:
    """Images as one file or folder holds them, not yet prepared. ``origin`` names it in errors."""

    origin: str
    raw: RawImages
    names: Text
    labels: Text | None = None
    groups: Text | None = None
    role: Role | None = None
