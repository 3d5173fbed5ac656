"""Read IDX, npy and npz files, and pair their arrays by name."""

import math
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..errors import DataError, check_size
from ..images import row_names
from ..labels import Text, as_labels, listed
from ..pixels import as_stack
from .files import File
from .part import Part
from .roles import Role, role_of, words

NAME = re.compile(r"(\.np[yz]|\.idx\d?|ubyte)$")

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets"}
_GROUP_WORDS = {"group", "groups"}
_CLASS_NAME_KEYS = {"class_names", "classes", "label_names", "target_names"}


@dataclass(frozen=True)
class _Array:
    file: File
    key: str  # its name in an npz, or else the file's name
    values: NDArray[Any]

    def __str__(self) -> str:
        return f"{self.file}:{self.key}" if self.file.name.endswith("npz") else str(self.file)

    @property
    def kind(self) -> str:
        """Say what the array holds, by its name or else by its shape."""
        # np.savez calls an unnamed array arr_0; the file's name then says more.
        said = set(words(self.file.name if self.key == "arr_0" else self.key))
        if self.key.lower() in _CLASS_NAME_KEYS:
            return "class names"
        if self.values.ndim > 2:
            return "images"
        if said & _GROUP_WORDS:
            return "groups"
        if said & _LABEL_WORDS:
            return "labels"
        return {1: "column", 2: "images"}.get(self.values.ndim, "other")


def read_arrays(files: Sequence[File]) -> list[Part]:
    """Return a part for each of the train, validation and test sets that the files hold."""
    arrays = [array for file in files for array in _load(file)]
    by_role: dict[Role | None, list[_Array]] = defaultdict(list)
    for array in arrays:
        by_role[role_of(*array.file.parts, array.key)].append(array)
    common = [array for array in by_role.get(None, []) if array.kind == "class names"]
    parts = [
        _pair(members + common if role else members, role)
        for role, members in by_role.items()
        if any(array.kind == "images" for array in members)
    ]
    if not parts:
        found = listed([f"{array} {array.values.shape}" for array in arrays] or files)
        raise DataError(f"Found no images, only {found}. Give the file that holds the pixels.")
    return parts


def _pair(arrays: list[_Array], role: Role | None) -> Part:
    images = _only(arrays, "images")
    assert images is not None
    pixels = as_stack(images.values, str(images))
    count = len(pixels)
    labels = _only(arrays, "labels") or _only(arrays, "column")
    groups, class_names = _only(arrays, "groups"), _only(arrays, "class names")
    text = as_labels(labels.values, count, str(labels)) if labels else None
    if text is not None and class_names:
        text = _named(text, class_names)
    members = as_labels(groups.values, count, str(groups)) if groups else None
    return Part(str(images), pixels, row_names(count), text, members, role)


def _only(arrays: list[_Array], kind: str) -> _Array | None:
    found = [array for array in arrays if array.kind == kind]
    if len(found) > 1:
        raise DataError(
            f"Cannot tell which to use of {listed(found)}. Give one file, or name the arrays "
            "images and labels, with train or test in the name of each file or array."
        )
    return found[0] if found else None


def _named(labels: Text, class_names: _Array) -> Text:
    names = as_labels(class_names.values, class_names.values.size, str(class_names))
    if np.isin(labels, names).all():
        return labels
    if not np.isin(labels, np.arange(len(names)).astype(str)).all():
        raise DataError(f"{class_names} names {len(names)} classes: label them from 0 upwards.")
    return names[labels.astype(np.int64)]


def _load(file: File) -> Iterator[_Array]:
    with file.open() as stream:
        if not file.name.endswith(".npz"):
            read = _read_npy if file.name.endswith(".npy") else _read_idx
            yield _Array(file, file.parts[-1], read(stream, str(file)))
            return
        with zipfile.ZipFile(stream) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), file)
            for name in archive.namelist():
                key = name.removesuffix(".npy")
                with archive.open(name) as member:
                    values = _read_npy(member, f"{file}:{key}")
                yield _Array(file, key, values)


def _read_npy(stream: IO[bytes], origin: str) -> NDArray[Any]:
    try:
        old = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, fortran, dtype = header(stream)
    except (ValueError, SyntaxError, TokenError) as error:
        raise DataError(f"{origin} is no NumPy array ({error}). Save it again.") from error
    if dtype.hasobject:
        raise DataError(
            f"{origin} holds pickled objects, which could run code and are never loaded. "
            "Save numbers or strings instead, as with labels.astype(str)."
        )
    return _read_values(stream, dtype, shape, origin).reshape(shape, order="F" if fortran else "C")


def _read_idx(stream: IO[bytes], origin: str) -> NDArray[Any]:
    try:
        zero, code, rank = struct.unpack(">HBB", stream.read(4))
        shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
    except struct.error as error:
        raise DataError(f"{origin} is cut short. Download it again.") from error
    if zero or code not in _IDX_TYPES:
        raise DataError(f"{origin} does not start as an IDX file does. Download it again.")
    return _read_values(stream, np.dtype(_IDX_TYPES[code]), shape, origin).reshape(shape)


def _read_values(
    stream: IO[bytes], dtype: np.dtype, shape: tuple[int, ...], origin: str
) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    check_size(size, origin)
    content = bytearray()
    while len(content) < size:
        if not (piece := stream.read(min(size - len(content), 2**20))):
            raise DataError(f"{origin} is cut short of its shape {shape}. Replace it.")
        content += piece
    stream.read(1)  # reaching the end makes gzip verify its checksum
    return np.frombuffer(content, dtype)
