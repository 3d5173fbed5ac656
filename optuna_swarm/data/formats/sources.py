"""Work out what a path or a Python object holds, and hand it to the right reader."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from ..errors import DataError
from ..labels import listed
from ..named import NAMED_SETS, fetch
from . import arrays, image_files, label_tables, pixel_tables
from .files import File, as_path, as_text, in_folder, in_zip, on_disk
from .folders import ClassLevel
from .labelled_files import read_labelled_files, read_listed_files
from .memory import read_memory
from .part import Part
from .roles import CONTAINERS, role_of, words
from .sheets import open_sheet

_FORMATS = "images in class folders or with a table of labels, a pixel CSV, IDX, npy or npz files"


def open_source(
    source: Any,
    *,
    labelled: bool = True,
    class_level: ClassLevel | None = None,
    skip: Path | None = None,
) -> list[Part]:
    """Return the parts of a source, leaving out the path ``skip``.

    With ``labelled=False``, image files are taken as they come, whatever their folders.
    """
    if class_level not in (None, *get_args(ClassLevel)):
        raise DataError(f"class_level={class_level!r} is none of {listed(get_args(ClassLevel))}.")
    if (path := as_path(source)) is None:
        return [read_memory(source, labelled)]
    origin = as_text(str(source))
    if not path.exists() and origin.lower() in NAMED_SETS:
        path = fetch(origin.lower())
    if not path.exists():
        raise DataError(
            f"{origin} does not exist. Give a path, or one of the names {', '.join(NAMED_SETS)}."
        )
    if path.is_file() and (parts := _read_as_list(path, origin)):
        return parts
    files = _list(path, skip)
    content = _content(files)
    if not _of_type(content, image_files.SUFFIXES):
        return _read_stored(content, files, origin)
    if not labelled:
        return [image_files.file_part(content, origin)]
    sheets = _of_type(files, label_tables.SUFFIXES)
    parts = read_labelled_files(content, sheets, origin, class_level)
    if all(part.labels is None for part in parts) and (beside := _tables_beside(path)):
        return read_labelled_files(content, beside, origin, class_level)
    return parts


def _of_type(files: Sequence[File], suffixes: tuple[str, ...]) -> list[File]:
    return [file for file in files if file.name.endswith(suffixes)]


def _read_as_list(path: Path, origin: str) -> list[Part] | None:
    """Read a table that names image files in its own folder or below; None for any other file."""
    table = on_disk(path)
    if not table.name.endswith(label_tables.SUFFIXES):
        return None
    if not table.name.endswith(".jsonl") and pixel_tables.is_pixel_table(table):
        return None
    images = _of_type(in_folder(path.parent), image_files.SUFFIXES)
    return read_listed_files(table, images, origin)


def _tables_beside(path: Path) -> list[File]:
    """Return the tables next to a folder or zip of images whose names say that they go with it."""
    path = path.absolute()
    role, said = role_of(path.stem), set(words(path.stem))
    is_main = role == "train" or (not role and bool(said & CONTAINERS))

    def belongs(table: File) -> bool:
        its_role, its_words = role_of(table.name), set(words(table.name))
        if role and its_role:
            return role == its_role
        titled = bool(its_role or its_words & label_tables.TITLES)
        return (is_main and titled) or bool(said and said <= its_words)

    files = [on_disk(file) for file in sorted(path.parent.glob("[!.]*")) if file.is_file()]
    return list(filter(belongs, _of_type(files, label_tables.SUFFIXES)))


def _list(path: Path, skip: Path | None) -> list[File]:
    if not path.is_dir():
        return in_zip(path) if path.suffix.lower() == ".zip" else _with_labels(path)
    files = in_folder(path, skip)
    zips = [file for file in files if file.name.endswith(".zip")]
    # Zips count when the folder holds little else; beside their unpacked copy they do not.
    if _weight(_content(files)) * 10 >= _weight(zips):
        return files
    # Several zips stand for folders of their names, be they train and test or one for each class.
    members = _of_type(files, label_tables.SUFFIXES)
    for file in zips:
        folder = (*file.parts[:-1], Path(file.parts[-1]).stem) if len(zips) > 1 else ()
        members += in_zip(file.path, folder)
    return members


def _with_labels(path: Path) -> list[File]:
    """Return a file, and for an array of images the file of labels that goes with it."""
    name = re.sub("images|imgs", "labels", path.name).replace("idx3", "idx1")
    labels = path.with_name(name)
    paired = labels != path and labels.exists() and arrays.NAME.search(on_disk(path).name)
    return [on_disk(path), on_disk(labels)] if paired else [on_disk(path)]


def _content(files: Sequence[File]) -> list[File]:
    """Return the image files, arrays or tables, whichever weigh most; the rest are strays."""
    sheets, images = _of_type(files, pixel_tables.SUFFIXES), _of_type(files, image_files.SUFFIXES)
    stored = [file for file in files if arrays.NAME.search(file.name)]
    heaviest = max(images, stored, key=_weight)
    if _weight(sheets) > _weight(heaviest):
        heaviest = max(heaviest, list(filter(pixel_tables.is_pixel_table, sheets)), key=_weight)
    return heaviest


def _weight(files: Sequence[File]) -> int:
    return sum(file.size + 1 for file in files)


def _read_stored(content: list[File], files: list[File], origin: str) -> list[Part]:
    """Read arrays or tables of pixels."""
    if not content:
        # With nothing better in sight, let the table reader say what is wrong with a table.
        content = _of_type(files, pixel_tables.SUFFIXES if len(files) == 1 else (".csv",))
        _refuse_lists(content)
    if not content:
        found = f"only {listed(files)}" if files else "no files"
        raise DataError(f"{origin} holds {found}. Give {_FORMATS}.")
    content = _without_copies(content)
    if arrays.NAME.search(content[0].name):
        return arrays.read_arrays(content)
    tables = _one_table_a_role(content, origin)
    return [part for file in tables for part in pixel_tables.read_pixel_table(file)]


def _refuse_lists(tables: list[File]) -> None:
    for file in tables:
        with open_sheet(file) as sheet:
            rows = [sheet.cells(line) for _, line in sheet.head]
        if label_tables.names_files(rows) or (len(rows) > 1 and max(map(len, rows)) < 4):
            raise DataError(
                f"{file} names image files rather than holding pixels, but none of them lies in "
                "its folder or below. Give the folder that holds both the table and the images."
            )


def _without_copies(files: Sequence[File]) -> list[File]:
    """Downloads often hold a file twice: gzipped and not, or again in a folder of its name."""
    kept: dict[tuple[str, ...], File] = {}
    for file in sorted(files, key=lambda file: (len(file.parts), len(file.parts[-1]))):
        *folders, name = (re.sub(r"\W", "", part.lower()) for part in (*file.parts[:-1], file.name))
        kept.setdefault(
            (*(folder for folder in folders if not name.startswith(folder)), name), file
        )
    return list(kept.values())


def _one_table_a_role(files: list[File], origin: str) -> list[File]:
    roles = [role_of(*file.parts) for file in files]
    if "train" in roles:
        files, roles = [file for file in files if role_of(*file.parts)], [r for r in roles if r]
    if len(set(roles)) < len(roles):
        raise DataError(
            f"{origin} holds several tables ({listed(files)}). Give one of them, or keep one "
            "with 'train' and one with 'test' in its name."
        )
    return files
