"""Read the classes, and the train and test parts, from the way image files are filed."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..errors import DataError
from ..labels import label_text, listed
from .files import File
from .roles import CONTAINERS, Role, is_class, is_role, role_of, words

_logger = logging.getLogger(__name__)

ClassLevel = Literal["outer", "inner", "both"]
"""Which of two levels of folders is the class."""

_LEVELS = {"outer": slice(0, 1), "inner": slice(1, 2), "both": slice(0, 2)}
_BATCH_WORDS = CONTAINERS | {"batch", "chunk", "fold", "part", "shard"}
_BULK = 0.9  # a folder with this share of the images is the data set; the rest are samples


class _Entry(NamedTuple):
    """An image file, and the folders above it that are yet to be explained."""

    folders: tuple[str, ...]
    file: File


@dataclass(frozen=True)
class PartFolder:
    """The image files of one part of a data set."""

    origin: str
    role: Role | None
    _entries: Sequence[_Entry]

    @property
    def files(self) -> list[File]:
        return [entry.file for entry in self._entries]

    @property
    def has_two_levels(self) -> bool:
        """Whether every subfolder is made of subfolders, so either level could be the class."""
        folders = _by_folder(_unwrap(self._entries))
        return len(folders) > 1 and all(map(_branches, folders.values()))

    @property
    def has_batches(self) -> bool:
        """Whether the subfolders only number the images, as ``images_1`` and ``images_2`` do."""
        folders = _by_folder(_unwrap(self._entries))
        stems = {re.sub(r"\d+", "", name) for name in folders}
        batches = len(folders) > len(stems) == 1 and _BATCH_WORDS & set(words(*stems))
        return bool(batches) and not self.has_two_levels

    def labels(self, level: ClassLevel | None) -> dict[File, str]:
        """Return the class of each file in a class folder; nothing if most files lie loose."""
        entries = _unwrap(self._entries)
        if level is None and self.has_two_levels:
            folders, file = next(entry for entry in entries if len(entry.folders) > 1)
            outer, inner = folders[:2]
            raise DataError(
                f"{self.origin} has two levels of folders, as in {file}. Say which is the class "
                f"with --class-level (class_level= in Python): outer for {outer!r}, inner for "
                f"{inner!r}, or both for '{outer}/{inner}'."
            )
        two = level and any(len(entry.folders) > 1 for entry in entries)
        chosen = _LEVELS[level if level and two else "outer"]
        filed = [entry for entry in entries if len(entry.folders) >= chosen.stop]
        names = {folders: "/".join(map(label_text, folders[chosen])) for folders, _ in filed}
        doubled = self.role and {role_of(name) for name in names.values()} == {self.role}
        if doubled or len(filed) <= len(entries) / 2:  # test/test/1.png has no class
            return {}
        return {file: names[folders] for folders, file in filed}


def find_folders(files: Sequence[File], origin: str, level: ClassLevel | None) -> list[PartFolder]:
    """Return the train, validation and test folders, or else all the files as one."""
    everything = [_Entry(_without_containers(file.parts[:-1]), file) for file in files]
    entries = _parts_first(_unwrap(everything))
    folders = _by_folder(entries)
    roles = _roles(folders, level)
    if not roles:
        return [PartFolder(origin, None, _without_links(everything))]
    parts = [
        PartFolder(f"{origin}/{name}", role, _without_links(folders[name]))
        for name, role in roles.items()
    ]
    others = [entry for entry in entries if not entry.folders or entry.folders[0] not in roles]
    # Whoever moves some images into a test folder may leave the rest where they were.
    plenty = len(others) >= len(entries) / 2 or len(_by_folder(_unwrap(others))) > 1
    if "train" not in roles.values() and plenty:
        parts.insert(0, PartFolder(origin, "train", _without_links(others)))
    elif others:
        left_out = [entry.file for entry in others]
        _logger.warning("Leaving out %s, beside the train and test folders.", listed(left_out))
    return parts


def _roles(folders: dict[str, list[_Entry]], level: ClassLevel | None) -> dict[str, Role]:
    """Return the folders that are parts of the set. ``test_tube`` and ``bullet_train`` are not."""
    roles = {name: role for name in folders if (role := role_of(name))}
    if "train" in roles.values():  # anywhere else, Dev may be a person or Devanagari
        roles |= {name: "validation" for name in folders if name.lower() == "dev"}
    if len(set(roles.values())) > 1 and len(roles) > len(folders) / 2:
        return roles
    others = [name for name in folders if name not in roles]
    classes = {name for name in roles if is_class(name, others)}
    if level == "outer" and others:  # the user says that these folders are the classes
        classes |= {name for name in roles if roles[name] == "train"}
    return {n: role for n, role in roles.items() if _branches(folders[n]) or n not in classes}


def _parts_first(entries: Sequence[_Entry]) -> Sequence[_Entry]:
    """Read ``cats/train/`` as ``train/cats/``."""
    inner = {entry.folders[1] for entry in entries if len(entry.folders) > 1}
    if not inner or not all(map(is_role, inner)) or any(map(role_of, _by_folder(entries))):
        return entries
    return [_Entry((*folders[1::-1], *folders[2:]), file) for folders, file in entries]


def _without_containers(folders: tuple[str, ...]) -> tuple[str, ...]:
    while folders and folders[-1].lower() in CONTAINERS:
        folders = folders[:-1]
    return folders


def _without_links(entries: Sequence[_Entry]) -> Sequence[_Entry]:
    """Count each file once: where it really lies, or else where all its links agree."""
    if not any(entry.file.linked for entry in entries):
        return entries
    ways = defaultdict(list)
    for entry in entries:
        ways[entry.file.path].append(entry)
    kept = set()
    for found in ways.values():
        real = [entry for entry in found if not entry.file.linked]
        agreed = found[:1] if len({entry.folders for entry in found}) == 1 else []
        kept.update(real or agreed)
    if repeats := [entry.file for entry in entries if entry not in kept]:
        _logger.warning("Leaving out %s, linked to images filed elsewhere.", listed(repeats))
    return [entry for entry in entries if entry in kept]


def _by_folder(entries: Sequence[_Entry]) -> dict[str, list[_Entry]]:
    """Step into each folder, dropping the files that lie loose."""
    inside = defaultdict(list)
    for folders, file in entries:
        if folders:
            inside[folders[0]].append(_Entry(folders[1:], file))
    return inside


def _branches(entries: Sequence[_Entry]) -> bool:
    """Tell whether a folder's content is a set of subfolders rather than of images."""
    entries = _unwrap(entries)
    folders = _by_folder(entries)
    return len(folders) > 1 and sum(map(len, folders.values())) > len(entries) / 2


def _unwrap(entries: Sequence[_Entry]) -> Sequence[_Entry]:
    """Step into wrapper folders, dropping the few files outside them."""
    folders = _by_folder(entries)
    for name, inside in folders.items():
        most = len(inside) > len(entries) / 2
        alone = len(folders) == 1 and most and any(entry.folders for entry in inside)
        bulk = len(inside) >= _BULK * len(entries) and not role_of(name) and _branches(inside)
        if alone or bulk:
            return _unwrap(inside)
    return entries
