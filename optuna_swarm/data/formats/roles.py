"""What the name of a folder, file or column says about the images in it."""

import re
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
