"""Labels are text: this module spells them one way, orders them and numbers them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import DataError

type Text = NDArray[np.str_]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]

_GAPS = {"nan", "NaN", "NA", "n/a", "N/A", "#N/A", "NULL"}


@lru_cache(maxsize=4096)  # a path's folders come up once for every file
def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort key under which ``s2`` comes before ``s10``."""
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name


def label_text(label: object) -> str:
    """Return a label as text, the same for ``3``, ``3.0`` and ``" 3"``; empty if missing."""
    if label is None or label != label:
        return ""
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    text = unicodedata.normalize("NFC", text.strip())
    # A whole number that passed through a float: pandas writes 3.0, np.savetxt 3.000e+00.
    if re.fullmatch(r"-?\d+\.0+|-?\d(\.\d+)?[eE]\+\d\d", text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def as_labels(values: ArrayLike, count: int, origin: str = "the labels") -> Text:
    """Return ``count`` labels as text. ``values`` is (N,), (N, 1) or one-hot (N, classes)."""
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all():
        array = array.argmax(1)
    if array.shape != (count,):
        raise DataError(
            f"Expected one value for each of {count} images in {origin}, not shape {array.shape}."
        )
    items = array.tolist()
    spelled = {item: label_text(item) for item in set(items)}
    labels = np.array([spelled[item] for item in items], dtype=str)
    # Among numbers these mark a gap; among words, "NA" and "nan" may be syllables.
    gaps = {text for text in spelled.values() if not text.isdigit()}
    if not gaps <= _GAPS or len(gaps) == len(spelled):
        gaps = set()
    if (missing := np.isin(labels, ["", *gaps])).any():
        raise DataError(f"Image {missing.argmax() + 1} has no value in {origin}. Fill it in.")
    return labels


def encode(labels: Text) -> tuple[Indices, tuple[str, ...]]:
    """Return each label's index, and the distinct labels in natural order."""
    classes = tuple(sorted(set(labels.tolist()), key=natural_order))
    return encode_as(labels, classes), classes


def encode_as(labels: Text, classes: Sequence[str], origin: str = "The labels") -> Indices:
    """Return each label's index in ``classes``, ignoring letter case where that is unambiguous."""
    index = {name: at for at, name in enumerate(classes)}
    folded = {name.casefold(): at for name, at in index.items()}
    distinct, inverse = np.unique(labels, return_inverse=True)
    for name in distinct.tolist():
        if name not in index and (name.casefold() not in folded or len(folded) < len(classes)):
            raise DataError(
                f"{origin} has a class {name!r} that the training images lack "
                f"({listed(classes)}). Rename or remove it."
            )
        index.setdefault(name, folded[name.casefold()])
    return np.array([index[name] for name in distinct.tolist()], np.int64)[inverse]


def listed(names: Sequence[object], most: int = 6) -> str:
    """Join the first few names for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(str(name) for name in names[:most]) + rest
