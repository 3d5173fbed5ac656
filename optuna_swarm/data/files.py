"""List the files of a folder or zip alike, and say what their names mean."""

import gzip
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, cast

from .errors import DataError, check_size
from .labels import natural_order

Role = Literal["train", "validation", "test"]

_ROLES: dict[Role, set[str]] = {
    "train": {"train", "training", "trainset"},
    "validation": {"val", "valid", "validation"},
    "test": {"test", "testing", "testset", "t10k", "eval", "holdout"},
}


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip. ``parts`` is its path below the folder that the user gave."""

    parts: tuple[str, ...]
    size: int
    opener: Callable[[], Any]
    path: Path  # of the file itself, or of its zip

    def __str__(self) -> str:
        return "/".join(self.parts)

    @property
    def name(self) -> str:
        """The last part in lower case, without ``.gz``."""
        return self.parts[-1].lower().removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the file's bytes, gunzipped. Failures while reading them name the file."""
        try:
            with self.opener() as stream:
                # Browsers unpack a .gz and keep its name, so the content decides.
                packed = stream.peek(2).startswith(b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream) if packed else stream)
        except FileNotFoundError as error:
            raise DataError(f"{self} does not exist, or links to nothing.") from error
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
            raise DataError(f"Cannot read {self}: {error}. Replace or remove it.") from error


def on_disk(path: Path, parts: tuple[str, ...] | None = None) -> File:
    """Return ``path`` as a ``File``, known by ``parts`` or else by its own name."""
    size = path.stat().st_size if path.exists() else 0  # a broken link fails when it is opened
    return File(parts or (_composed(path.name),), size, partial(path.open, "rb"), path)


def in_folder(folder: Path, skip: Path | None = None) -> list[File]:
    """List the visible files below ``folder`` in natural order, leaving out the path ``skip``."""
    skipped = skip.resolve() if skip else None

    def walk(here: Path, parts: tuple[str, ...], above: tuple[Path, ...]) -> Iterator[File]:
        real = here.resolve()
        if real in above:  # a link back to a parent
            return
        with os.scandir(here) as listing:
            entries = sorted(listing, key=lambda entry: natural_order(entry.name))
        for entry in entries:
            if _hidden(entry.name) or (skipped and real / entry.name == skipped):
                continue
            below = (*parts, _composed(entry.name))
            if entry.is_dir():
                yield from walk(here / entry.name, below, (*above, real))
            else:
                yield on_disk(here / entry.name, below)

    try:
        return list(walk(folder, (), ()))
    except OSError as error:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}.") from error


def in_zip(path: Path, prefix: tuple[str, ...] = ()) -> list[File]:
    """List the visible members of a zip in natural order. It closes once they are dropped."""
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read {path}: {error}. Download or pack it again.") from error
    files = []
    for member in archive.infolist():
        parts = tuple(part for part in _member_name(member).split("/") if part not in ("", "."))
        if not member.filename.endswith(("/", "\\")) and not any(map(_hidden, parts)):
            check_size(member.file_size, f"{member.filename} in {path}")
            opener = partial(archive.open, member)
            files.append(File(prefix + parts, member.file_size, opener, path))
    return sorted(files, key=lambda member: [natural_order(part) for part in member.parts])


def words(name: str) -> list[str]:
    """Split ``csvTrainImages`` or ``train-images.npz`` into lower-case words."""
    return re.findall(r"t10k|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role_of(*names: str) -> Role | None:
    """Return the part of a data set that the last telling name announces."""
    for name in reversed(names):
        roles = [role for role, spellings in _ROLES.items() if spellings & set(words(name))]
        if len(roles) == 1:
            return roles[0]
    return None


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _composed(name: str) -> str:
    """Join the accents and vowel signs that macOS stores apart; spell out bytes that are no text.

    Python lists such bytes as lone surrogates, which no result file could hold.
    """
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")
    if not member.flag_bits & 0x800:  # macOS and Linux write UTF-8 without setting its flag
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return _composed(name)
