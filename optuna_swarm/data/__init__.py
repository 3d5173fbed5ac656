"""Read, check, prepare and split images. Nothing here needs PyTorch."""

from .dataset import Dataset
from .errors import DataError
from .folders import ClassLevel
from .images import Images
from .named import NAMED_SETS
from .preprocessing import ImageStyle, Preprocessing
from .reading import digits, read, read_test, read_unlabelled
from .sources import Source
from .splits import folds, random_split, split

__all__ = [
    "NAMED_SETS",
    "ClassLevel",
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
    "read_test",
    "read_unlabelled",
    "split",
]
