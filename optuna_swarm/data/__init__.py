"""Read, check, prepare and split images. Nothing here needs PyTorch."""

from .errors import DataError
from .images import Images
from .named import NAMED_SETS
from .preprocessing import ImageStyle, Preprocessing
from .reading import Dataset, digits, read, read_unlabelled
from .sources import Source
from .splits import folds, random_split, split

__all__ = [
    "NAMED_SETS",
    "DataError",
    "Dataset",
    "ImageStyle",
    "Images",
    "Preprocessing",
    "Source",
    "digits",
    "folds",
    "random_split",
    "read",
    "read_unlabelled",
    "split",
]
