"""What the name of a folder, file or column says about the images in it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

Role = Literal["train", "validation", "test"]

CONTAINERS = {"image", "images", "img", "imgs", "jpegimages", "data", "dataset"}
CONTAINERS |= {"unlabeled", "unlabelled"}
"""Folder names that say nothing about the class of the images inside."""

_ROLES: dict[Role, set[str]] = {
    "train": {"train", "training", "trainset"},
    "validation": {"val", "valid", "validation"},
    "test": {"test", "testing", "testset", "t10k", "eval", "holdout"},
}
_FILLERS = CONTAINERS | {"set", "split", "files", "photos", "public", "private"}
_SPARE = {"extra", "extras", "other", "others", "misc", "unsorted", "backup", "masks", "samples"}
_SPARE |= {"pred", "predict", "predictions", "inference", "submission", "augmented"}
_VEHICLES = {"aeroplane", "airplane", "plane", "bicycle", "bike", "motorbike", "motorcycle"}
_VEHICLES |= {"boat", "ship", "bus", "car", "lorry", "truck", "tram"}
_MANY = 3  # so many other folders are seldom all leftovers


def words(name: str) -> list[str]:
    """Split ``csvTrainImages`` or ``train-images.npz`` into lower-case words."""
    return re.findall(r"t10k|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(maxsize=4096)  # a table asks of the same folders for every row
def role_of(*names: str) -> Role | None:
    """Return the part of a data set that the last telling name announces."""
    for name in reversed(names):
        roles = [role for role, spellings in _ROLES.items() if spellings & set(words(name))]
        if len(roles) == 1:
            return roles[0]
    return None


def is_role(name: str) -> bool:
    """Tell ``test_images``, which names a part and no more, from ``test_tube``."""
    role = role_of(name)
    return role is not None and set(words(name)) <= _ROLES[role] | _FILLERS


def is_class(name: str, others: Sequence[str]) -> bool:
    """Tell whether a folder of images that sounds like a part is a class, as the ``others`` are."""
    classes = [other.lower() for other in others if _SPARE.isdisjoint(words(other))]
    if name.lower() == "train":
        return len(classes) >= _MANY or not _VEHICLES.isdisjoint(words(" ".join(classes)))
    if name.lower() == "valid":
        return "invalid" in classes
    only_spares = bool(others) and not classes  # seg_train beside seg_pred
    return not is_role(name) and not (only_spares and role_of(name) == "train")
