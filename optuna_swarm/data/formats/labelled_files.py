"""Label image files by their class folders, or by the tables that lie with them."""

import logging
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import filterfalse
from pathlib import Path

from ..errors import DataError
from ..labels import listed
from .files import File
from .folders import ClassLevel, PartFolder, find_folders
from .image_files import file_part
from .label_tables import Annotation, ImageIndex, LabelTable, is_other_table, read_label_table
from .part import Part
from .roles import Role

_logger = logging.getLogger(__name__)

_Labels = dict[File, Annotation]


def read_labelled_files(
    images: Sequence[File], sheets: Sequence[File], origin: str, level: ClassLevel | None
) -> list[Part]:
    """Return one part, or one for each of the train, validation and test sets.

    ``sheets`` are the files that may be tables of labels.
    """
    index, tables, faults = ImageIndex(images), [], []
    for sheet in filterfalse(is_other_table, sheets):
        try:
            tables.append(read_label_table(sheet, index))
        except DataError as fault:  # it matters only if the labels turn up nowhere else
            faults += [] if sheet.name.endswith(".txt") else [fault]
    folders, found = find_folders(images, origin, level), list(filter(None, tables))
    labels = [_label(folder, _tables_of(folder, found), level) for folder in folders]
    parts = []
    for folder, labelled in zip(folders, _without_mislabelled_links(labels), strict=True):
        divided = _by_role(labelled, folder.origin, folder.role)
        parts += divided or [file_part(folder.files, folder.origin, role=folder.role)]
    if faults and all(part.labels is None for part in parts):
        raise faults[0]
    if faults and any(part.labels is None for part in parts):
        _logger.warning("%s", faults[0])
    return parts


def read_listed_files(table: File, images: Sequence[File], origin: str) -> list[Part] | None:
    """Return the images that ``table`` names, whatever their folders; None if it names none."""
    found = read_label_table(table, ImageIndex(images))
    if found is None:
        return None
    if annotations := _annotations([found], set(images)):
        return _by_role(annotations, origin, None)
    return [file_part([files[0] for files in found.matches if files], origin)]


def _tables_of(folder: PartFolder, tables: list[LabelTable]) -> list[LabelTable]:
    files = set(folder.files) if tables else set()
    return [table for table in tables if any(files.intersection(row) for row in table.matches)]


def _label(folder: PartFolder, tables: list[LabelTable], level: ClassLevel | None) -> _Labels:
    certain = [table for table in tables if table.certain]
    batched = not level and folder.has_batches
    if batched and not tables:
        _logger.warning(
            "The folders in %s look like numbered batches. If they are the classes, say so with "
            "--class-level outer (class_level= in Python).",
            folder.origin,
        )
    overruled = certain and not level and folder.has_two_levels
    filed = {} if batched or overruled else folder.labels(level)
    if len(set(filed.values())) > 1:
        labelled = _reconcile(filed, [] if level else tables)
    elif tables:
        labelled = _annotations(certain or tables, set(folder.files))
    else:
        labelled = {file: Annotation(label, None) for file, label in filed.items()}
    if labelled:
        if rest := [file for file in folder.files if file not in labelled]:
            _logger.warning("Leaving out %s: no class folder or table gives a label.", listed(rest))
    elif tables and folder.role in (None, "train"):
        raise DataError(
            f"{tables[0].file} names the images, but no one column is plainly their label. "
            "Add a header row that calls that column 'label'."
        )
    return labelled


def _without_mislabelled_links(parts: list[_Labels]) -> list[_Labels]:
    """Drop links whose label differs from their image's in another part.

    A link that agrees stays, since people make a test part by linking to training images.
    """
    if not any(file.linked for part in parts for file in part):
        return parts
    names = [{note.label for note in part.values()} for part in parts]
    cased = any(len(set(map(str.casefold, found))) < len(found) for found in names)
    key = str if cased else str.casefold
    # A part's only label may be a placeholder, as in test/unknown/.
    classes = {key(name) for found in names if len(found) > 1 for name in found}
    claims: dict[Path, set[str]] = defaultdict(set)
    for part in parts:
        for file, note in part.items():
            claims[file.path] |= {key(note.label)} & classes
    wrong = [file for part in parts for file in part if file.linked and len(claims[file.path]) > 1]
    if wrong:
        _logger.warning("Leaving out %s, linked to images of another class.", listed(wrong))
    dropped = set(wrong)
    return [{file: note for file, note in part.items() if file not in dropped} for part in parts]


def _reconcile(filed: dict[File, str], tables: list[LabelTable]) -> _Labels:
    """Label files that lie in several folders, which are classes or else just batches."""
    # A table of bare names cannot tell a/1.png from b/1.png, and then the folders must.
    usable = [t for t in tables if t.certain and all(len(files) < 2 for files in t.matches)]
    if unused := [table.file for table in tables if table.columns.labels and not table.certain]:
        _logger.warning("The folders are the classes, as no column of %s is 'label'.", unused[0])
    notes = _annotations(usable, filed)
    pairs = {(filed[file], note.label) for file, note in notes.items()}
    folders, labels = {folder for folder, _ in pairs}, {label for _, label in pairs}
    if len(pairs) == len(folders) == len(labels):  # the two agree, though perhaps not in name
        return {f: Annotation(filed[f], notes[f].role if f in notes else None) for f in filed}
    if {name.lower() for name in folders} & {name.lower() for name in labels}:
        file = next(file for file in notes if filed[file] != notes[file].label)
        raise DataError(
            f"{usable[0].file} labels {file} {notes[file].label!r}, against its folder. Give the "
            "table's own path to use its labels, or remove it to use the folders."
        )
    return notes


def _annotations(tables: list[LabelTable], among: Container[File]) -> _Labels:
    found: _Labels = {}
    for table in tables:
        for file, new in table.annotations:
            old = found.get(file, new)
            if old.label != new.label:
                raise DataError(
                    f"{file} is labelled both {old.label!r} and {new.label!r} in "
                    f"{listed([table.file for table in tables])}. Keep one label for an image."
                )
            if file in among:
                found[file] = Annotation(new.label, old.role or new.role)
    return found


def _by_role(labelled: _Labels, origin: str, role: Role | None) -> list[Part]:
    """A test or validation folder keeps its role; a table may divide any other."""
    fixed = role if role != "train" else None
    by_role: dict[Role | None, list[File]] = defaultdict(list)
    for file in sorted(labelled, key=lambda file: file.order):
        by_role[fixed or labelled[file].role or role].append(file)
    return [
        file_part(files, origin, [labelled[file].label for file in files], its_role)
        for its_role, files in by_role.items()
    ]
