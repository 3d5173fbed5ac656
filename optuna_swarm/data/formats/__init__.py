"""Readers, one for each format. `open_source` picks the reader, and each returns ``Part``s."""

from .files import as_path
from .folders import ClassLevel
from .part import Part
from .sources import open_source

__all__ = ["ClassLevel", "Part", "as_path", "open_source"]
