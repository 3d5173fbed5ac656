"""Read, check, prepare and split images. Nothing here needs PyTorch."""

from .dataset import Dataset
from .errors import DataError
from .formats import ClassLevel
from .images import Images
from .named import NAMED_SETS
from .preprocessing import ImageStyle, Preprocessing
from .reading import Source, digits, read, read_test, read_unlabelled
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
