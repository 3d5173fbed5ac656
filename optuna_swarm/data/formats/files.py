"""List the files of a folder or zip alike."""

import gzip
import os
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from ..errors import DataError, check_size
from ..labels import natural_order


@dataclass(frozen=True, eq=False)
class File:
    """A file on disk or in a zip. ``parts`` is its path below the folder that the user gave."""

    parts: tuple[str, ...]
    size: int
    opener: Callable[[], Any]
    path: Path  # of the file itself, or of its zip
    linked: bool = False  # a link led to it, and ``path`` is where it really lies

    def __str__(self) -> str:
        return "/".join(self.parts)

    @property
    def name(self) -> str:
        """The last part in lower case, without ``.gz``."""
        return self.parts[-1].lower().removesuffix(".gz")

    @property
    def order(self) -> list:
        """The sort key under which ``s2/9.png`` comes before ``s10/1.png``."""
        return [natural_order(part) for part in self.parts]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the file's bytes, gunzipped. Failures while reading them name the file."""
        check_size(self.size, self)
        try:
            with self.opener() as stream:
                # Browsers unpack a .gz and keep its name, so the content decides.
                packed = stream.peek(2).startswith(b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream) if packed else stream)
        except FileNotFoundError as error:
            raise DataError(f"{self} does not exist, or links to nothing.") from error
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
            raise DataError(f"Cannot read {self}: {error}. Replace or remove it.") from error


def as_path(source: object) -> Path | None:
    """Return ``source`` as a path if it is one."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def on_disk(path: Path, parts: tuple[str, ...] | None = None, linked: bool = False) -> File:
    """Return ``path`` as a ``File``, known by ``parts`` or else by its own name."""
    size = path.stat().st_size if path.exists() else 0  # a broken link fails when it is opened
    return File(parts or (as_text(path.name),), size, partial(path.open, "rb"), path, linked)


def in_folder(folder: Path, skip: Path | None = None) -> list[File]:
    """List the visible files below ``folder`` in natural order, leaving out the path ``skip``."""
    root, skipped = folder.resolve(), skip and skip.resolve()

    def walk(here: Path, parts: tuple[str, ...], linked: tuple[Path, ...]) -> Iterator[File]:
        """``here`` is a real path, and ``linked`` holds the folders whose links led to it."""
        with os.scandir(here) as listing:
            entries = sorted(listing, key=lambda entry: natural_order(entry.name))
        for entry in entries:
            link, below = entry.is_symlink(), (*parts, as_text(entry.name))
            real = Path(os.path.realpath(entry)) if link else here / entry.name
            if _hidden(entry.name) or real == skipped:
                continue
            if not entry.is_dir():
                yield on_disk(real, below, link or bool(linked))
            elif not link:
                yield from walk(real, below, linked)
            # A link to a parent loops, and chains of links among siblings multiply without end.
            elif not any(above.is_relative_to(real) for above in (here, *linked)) and not (
                linked and here.is_relative_to(root) and real.is_relative_to(here.parent)
            ):
                yield from walk(real, below, (*linked, here))

    try:
        return list(walk(root, (), ()))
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
            opener = partial(archive.open, member)
            files.append(File(prefix + parts, member.file_size, opener, path))
    return sorted(files, key=lambda member: member.order)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def as_text(name: str) -> str:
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
    return as_text(name)
