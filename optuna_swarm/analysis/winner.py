"""What a network search keeps about its winner: scores in the study, the rest as artifacts.

The artifact answers.json holds the winner's answers on the test images:

    format   1
    classes  Their names.
    counts   [true class, predicted class, images] for each pair that occurs.
    misread  Some mistakes: ``name``, ``label``, ``predicted``, and a ``png`` in base 64.

Searches of format 1 kept these in the study's result, with a whole ``confusion`` matrix.
"""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from optuna.artifacts import FileSystemArtifactStore, upload_artifact
from optuna.study import Study

from ..samplers.optuna_private import database_file, study_system_attrs
from . import attrs
from .files import write_whole
from .text import percent, spreadsheet_text

FORMAT = 1
NEAR_TIE = "It is known to train well, and is within a standard error of the best score."
_ANSWERS, _CONFUSION = "answers.json", "confusion.csv"
_MATRIX_CLASSES = 100  # With more, nearly every cell would be 0: the pairs are listed instead.


def search_record(study: Study) -> dict[str, Any]:
    """Return how a network search describes itself; nothing, for any other study."""
    found = study.user_attrs.get(attrs.SEARCH)
    return found if isinstance(found, dict) and {"format", "recipe", "protocol"} <= {*found} else {}


def search_result(study: Study) -> dict[str, Any]:
    """Return the scores of a network search's winner; nothing, if it has none."""
    found = study.user_attrs.get(attrs.RESULT)
    return found if search_record(study) and isinstance(found, dict) else {}


def describe_accuracy(result: dict[str, Any]) -> str:
    """Return a result's test accuracy in words, with its interval and the number of images."""
    count = f"{result['test_images']:,}" if result.get("test_images") else "the"
    text = f"{percent(result['test_accuracy'])} of {count} test images"
    if interval := result.get("test_interval"):
        text += f" (95% interval: {' to '.join(map(percent, interval))})"
    return text


def attach_winner(
    study: Study,
    artifact_dir: str | Path,
    files: Iterable[str | Path] = (),
    *,
    answers: dict[str, Any] | None = None,
) -> None:
    """Attach ``files``, the winner's ``answers`` and their confusion matrix, as artifacts.

    They replace an earlier winner's artifacts of the same names. Start the dashboard with
    ``--artifact-dir`` to see them.
    """
    contents = {Path(file).name: Path(file).read_bytes() for file in files}
    result = search_result(study)
    if answers := answers or _answers_within(result):
        contents[_ANSWERS] = json.dumps({"format": FORMAT} | answers).encode()
        contents[_CONFUSION] = _confusion_csv(answers)
        study.set_user_attr(attrs.ARTIFACT_DIR, str(Path(artifact_dir).resolve()))
    ids = _artifact_ids(study)
    for name, content in contents.items():
        if name in ids:
            write_whole(Path(artifact_dir, ids[name]), content)
        else:
            _upload(study, Path(artifact_dir), name, content)
    if result.get("test_accuracy") is not None:
        study.set_user_attr(attrs.TEST_ACCURACY, describe_accuracy(result))


def read_answers(study: Study) -> dict[str, Any]:
    """Return the winner's answers; nothing, if there is no winner or they cannot be found."""
    result = search_result(study)
    if result.get("test_accuracy") is None:
        return {}
    if answers := _answers_within(result):
        return answers
    if artifact := _artifact_ids(study).get(_ANSWERS):
        for folder in _artifact_dirs(study):
            try:
                answers = json.loads((folder / artifact).read_bytes())
            except OSError, ValueError:
                continue
            return answers if answers["format"] <= FORMAT else {}
    return {}


def _answers_within(result: dict[str, Any]) -> dict[str, Any]:
    if not result.get("confusion"):
        return {}
    matrix = np.array(result["confusion"])
    counts = np.c_[np.argwhere(matrix), matrix[matrix > 0]].tolist()
    return {"classes": result["classes"], "counts": counts, "misread": result.get("misread", [])}


def _artifact_dirs(study: Study) -> list[Path]:
    """A run's folder may have been moved or copied, so look beside its database first."""
    database, recorded = database_file(study), study.user_attrs.get(attrs.ARTIFACT_DIR)
    folders = [database and database.with_name("artifacts"), recorded]
    return [Path(folder) for folder in folders if folder]


def _artifact_ids(study: Study) -> dict[str, str]:
    """Optuna's own listing fails once the dashboard has deleted an artifact, leaving a null."""
    stored = study_system_attrs(study)
    metas = (json.loads(value) for key, value in stored.items() if key.startswith("artifacts:"))
    # An id names a file, and must not lead out of the folder.
    return {meta["filename"]: Path(meta["artifact_id"]).name for meta in metas if meta}


def _upload(study: Study, folder: Path, name: str, content: bytes) -> None:
    """Optuna lists an artifact only once its file is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        (path := Path(scratch, name)).write_bytes(content)
        store = FileSystemArtifactStore(folder)
        upload_artifact(artifact_store=store, file_path=str(path), study_or_trial=study)


def _confusion_csv(answers: dict[str, Any]) -> bytes:
    names, counts = [spreadsheet_text(name) for name in answers["classes"]], answers["counts"]
    if len(names) > _MATRIX_CLASSES:
        header = ["true", "predicted", "images"]
        rows = [[names[true], names[predicted], n] for true, predicted, n in counts]
    else:
        header, rows = ["true \\ predicted", *names], [[name] + [0] * len(names) for name in names]
        for true, predicted, n in counts:
            rows[true][1 + predicted] = n
    csv.writer(text := io.StringIO()).writerows([header, *rows])
    # Excel reads Bangla and Devanagari only after a byte order mark.
    return text.getvalue().encode("utf-8-sig", errors="replace")
